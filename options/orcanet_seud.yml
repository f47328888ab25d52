# ORCANet as its paper trains it (section III-E), with SEUD weather drawn on the fly.
model_type: ORCANetModel

datasets:
  train:
    name: SEUD
    type: SEUDDataset
    dataroot_gt: [datasets/DAVIS, datasets/MOT17]
    setting: [1, 2, 3, 4, 5]
    num_frame: 12
    gt_size: 256
    batch_size_per_gpu: 1
    num_worker_per_gpu: 6
  val:
    name: DAVIS-setting4
    type: SEUDDataset
    dataroot_gt: datasets/DAVIS
    setting: 4
    max_clips: 8
    max_frames: 24

network_g:
  type: ORCANet
  depth_weights: LiheYoung/depth-anything-small-hf
  flow_weights: experiments/pretrained_models/spynet_sintel_final-3d2a1287.pth

train:
  total_iter: 600000
  ema_decay: 0.999
  optim_g: {type: Adam, lr: 1e-4, betas: [0.9, 0.999]}
  scheduler: {type: CosineAnnealingRestartLR, eta_min: 1e-7}
  flow_frozen_until: 5000
  flow_lr_scale: 0.25
  pixel_opt: {type: CharbonnierLoss, loss_weight: 1}
  beta_opt: {type: HazeIntensityLoss, loss_weight: 0.5}
  prompt_opt: {type: PromptMetricLoss, loss_weight: 0.2, positive_threshold: 0.7, negative_threshold: 0.3, margin: 0.5}

val:
  val_freq: 5000

logger:
  print_freq: 100
  save_checkpoint_freq: 5000

debug:
  datasets:
    train: {dataroot_gt: builtin, num_frame: 3, gt_size: 64, num_worker_per_gpu: 0}
    val: {name: builtin, dataroot_gt: builtin, max_clips: 1, max_frames: 3}
  network_g: {depth_weights: null, flow_weights: null, overview_size: [56, 84], key_interval: 2}
  train: {flow_frozen_until: 4}
