# A small single-frame NAFNet, on the small ORCANet's data and schedule.
extends: orcanet_small.yml
network_g: {type: NAFNetBaseline, width: 16, encoder_blocks: [1, 1, 1], middle_blocks: 2, decoder_blocks: [1, 1, 1]}
