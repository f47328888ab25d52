# UtilityIR's Table 2, MQRL: severity alone.
extends: ../utilityir_allweather.yml
train: {contrastive_opt: null}
