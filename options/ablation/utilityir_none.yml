# UtilityIR's Table 2, None: no loss on weather type or severity.
extends: ../utilityir_allweather.yml
train: {severity_opt: null, contrastive_opt: null}
