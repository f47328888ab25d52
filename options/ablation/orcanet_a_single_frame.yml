# ORCANet's Table III, Baseline-A: the backbone alone, a frame at a time.
extends: ../orcanet_seud.yml
network_g: {cied: false, dynamic_prompt: false, static_prompt: false, propagation: false}
