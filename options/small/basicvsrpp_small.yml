# A narrow BasicVSR++ on the small ORCANet's data and loss, with its authors' SPyNet and optimiser.
extends: orcanet_small.yml
network_g:
  type: BasicVSRPlusPlusBaseline
  mid_channels: 48  # The fewest that hold all the pixels of their cell.
  num_blocks: 2
  deformable_groups: 2
  head_channels: 16
  context: 2

train:
  total_iter: 8000  # Adam needs far more steps than the other rows' Muon.
  warmup_iter: -1
  clip_grad_norm: null
  optim_g: {type: Adam, lr: 1e-4, betas: [0.9, 0.99]}
  scheduler: {eta_min: 1e-7}
  flow_frozen_until: 8000

debug:
  network_g: {flow_weights: null}
