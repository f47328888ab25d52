# ORCANet with Eq. 21 as printed, under which the dynamic prompt grows with every frame.
extends: ../orcanet_seud.yml
network_g: {prompt_update: literal}
