# ORCANet as its paper trains it (section III-E), with SEUD weather drawn on the fly. The paper used four GPUs.
#   realweather download davis mot17 spynet depth-anything
model_type: ORCANetModel

datasets:
  train:
    name: SEUD
    type: SEUDDataset
    dataroot_gt: [datasets/DAVIS, datasets/MOT17]
    split: trainval  # The authors' lists: 90 clips of DAVIS and 7 of MOT17.
    validation_share: 0.04  # Four of DAVIS's are left out, to choose net_g_best.
    depth_model: LiheYoung/depth-anything-small-hf
    setting: [1, 2, 3, 4, 5]
    num_frame: 12
    gt_size: 256
    batch_size_per_gpu: 1
    num_worker_per_gpu: 6
  val:
    name: held-out
    type: SEUDDataset
    dataroot_gt: datasets/DAVIS
    split: trainval
    validation_share: 0.04
    depth_model: LiheYoung/depth-anything-small-hf
    setting: [1, 4]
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
  pixel_opt: {type: CharbonnierLoss, loss_weight: 1, eps: 1e-6}  # ε² of Eq. 25.
  beta_opt: {type: HazeIntensityLoss, loss_weight: 0.5}
  prompt_opt: {type: PromptMetricLoss, loss_weight: 0.2, positive_threshold: 0.7, negative_threshold: 0.3, margin: 0.5}

val:
  val_freq: 5000

logger:
  print_freq: 100
  save_checkpoint_freq: 5000
  keep_checkpoints: 3

debug:
  datasets:
    train: {dataroot_gt: builtin, validation_share: null, depth_model: null, num_frame: 3, gt_size: 64, num_worker_per_gpu: 0}
    val:
      {name: builtin, dataroot_gt: builtin, split: val, validation_share: null, depth_model: null, setting: 4,
       max_clips: 1, max_frames: 3}
  network_g: {depth_weights: null, flow_weights: null, overview_size: [56, 84], key_interval: 2}
  train: {flow_frozen_until: 4}
