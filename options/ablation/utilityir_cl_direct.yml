# UtilityIR's Table 2, CL + direct IQA: the severity score is regressed.
extends: ../utilityir_allweather.yml
train: {severity_opt: {type: SeverityRegressionLoss}}
