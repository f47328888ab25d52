# ORCANet's Table III, Baseline-D: B with the dynamic prompt.
extends: ../orcanet_seud.yml
network_g: {cied: false, static_prompt: false}
