"""Package discovery: the recipes in options/ ship inside the wheel as realweather/recipes."""

from setuptools import find_namespace_packages, setup

code = find_namespace_packages(include=["realweather", "realweather.*"])
recipes = ["realweather.recipes", *(f"realweather.recipes.{folder}" for folder in find_namespace_packages("options"))]

setup(
    packages=code + recipes,
    package_dir={"realweather.recipes": "options"},
    # Every file in a package ships with it: weights, recipes, page templates.
    package_data={"": ["*.*"]},
)
