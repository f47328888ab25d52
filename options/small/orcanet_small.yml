# A small ORCANet that learns SEUD weather in a few minutes of one CPU core. Put clean clips in datasets/clean/video.
extends: ../orcanet_lite.yml

datasets:
  train:
    name: SEUD
    type: SEUDDataset
    dataroot_gt: datasets/clean/video
    setting: [1, 2, 3, 4, 5]
    num_frame: 3
    gt_size: 64
    batch_size_per_gpu: 6
    num_worker_per_gpu: 0

network_g: {width: 24, channels: 32, key_interval: 3, unlinked_share: 0}

train:
  total_iter: 1000
  warmup_iter: 30
  ema_decay: 0.98
  optim_g: {lr: 3e-3}
  scheduler: {type: CosineAnnealingRestartLR, eta_min: 1e-5}

debug:
  datasets:
    train: {dataroot_gt: builtin}
