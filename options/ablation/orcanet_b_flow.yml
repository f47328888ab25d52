# ORCANet's Table III, Baseline-B: A with flow and propagation in both directions.
extends: ../orcanet_seud.yml
network_g: {cied: false, dynamic_prompt: false, static_prompt: false}
