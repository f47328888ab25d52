# ORCANet's Table III, Baseline-C: B with CIED and its loss.
extends: ../orcanet_seud.yml
network_g: {dynamic_prompt: false, static_prompt: false}
