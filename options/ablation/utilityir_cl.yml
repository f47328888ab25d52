# UtilityIR's Table 2, CL: weather type alone.
extends: ../utilityir_allweather.yml
train: {severity_opt: null}
