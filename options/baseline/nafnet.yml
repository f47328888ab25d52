# Single-frame NAFNet, on ORCANet's data and schedule.
extends: ../orcanet_seud.yml
network_g: {type: NAFNetBaseline}
