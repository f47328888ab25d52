"""Package discovery: the recipes in options/ ship inside the wheel as realweather/recipes."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["realweather", "realweather.*"]), "realweather.recipes"],
    package_dir={"realweather.recipes": "options"},
    package_data={
        "realweather": ["py.typed", "weights/*.safetensors", "reports/**/*.html", "reports/**/*.yml"],
        "realweather.recipes": ["**/*.yml"],
    },
)
