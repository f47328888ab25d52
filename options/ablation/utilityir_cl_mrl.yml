# UtilityIR's Table 2, CL + MRL: only the order of severities is taught.
extends: ../utilityir_allweather.yml
train: {severity_opt: {type: SeverityRankingLoss}}
