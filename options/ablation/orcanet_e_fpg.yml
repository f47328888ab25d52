# ORCANet's Table III, Baseline-E: B with both prompts and the static one's loss.
extends: ../orcanet_seud.yml
network_g: {cied: false}
