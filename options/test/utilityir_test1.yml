# UtilityIR on Outdoor-Rain's Test1 (750 pairs).
extends: utilityir_raindrop.yml
name: utilityir_test1

datasets:
  test: {name: Test1, dataroot: datasets/Test1}
