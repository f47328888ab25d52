# UtilityIR on Snow100K-L (16,801 pairs).
extends: utilityir_raindrop.yml
name: utilityir_snow100k

datasets:
  test: {name: Snow100K-L, dataroot: datasets/Snow100K-L}

val:
  save_img: false
