# A small BasicVSR++, on the small ORCANet's data, schedule and flow estimator.
extends: orcanet_small.yml
network_g:
  type: BasicVSRPlusPlusBaseline
  mid_channels: 16
  deformable_groups: 2
  head_channels: 16
  flow: lucas_kanade
  context: 2
