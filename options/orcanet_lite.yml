# The video network of the bundled weights, which removes rain, snow and drops. Haze is left to the weather estimator.
# Put openly licensed clean photos and clips in datasets/clean, and photos of other places in datasets/val.
model_type: ORCANetModel

datasets:
  train:
    name: filmed
    type: FilmedPhotosDataset
    dataroot_gt: datasets/clean
    setting: [wide, wide, wide, wide, wide, wide, wide, 4, 4]
    types: [clear, clear, rain, rain, rain, rain, rain, rain+haze, snow, snow, snow, snow+haze, rain+snow, drops]
    keep_haze: true
    sideways_share: 0.1
    num_frame: 4
    gt_size: 64
    batch_size_per_gpu: 8
    num_worker_per_gpu: 0
  val: {name: val, type: AllWeatherDataset, dataroot_gt: datasets/val, types: [rain, snow], max_images: 20}

network_g: {type: ORCANetLite, cied: false, unlinked_share: 0.25}

train:
  total_iter: 24000
  warmup_iter: 100
  ema_decay: 0.999
  clip_grad_norm: 3
  optim_g: {type: Muon, lr: 1.5e-3, betas: [0.9, 0.99], weight_decay: 0.03}
  scheduler: {type: PiecewiseLinearLR, points: [[0, 1], [5000, 1], [24000, 0.01]]}
  pixel_opt: {type: LogMSELoss, floor: 5e-5}
  prompt_opt: {type: PromptMetricLoss, loss_weight: 0.05, reduction: mean}

val:
  val_freq: 4000
  metrics: {psnr: {type: realweather_psnr}}

logger:
  print_freq: 200
  save_checkpoint_freq: 500
  keep_checkpoints: 3

debug:
  datasets:
    train: {dataroot_gt: builtin}
    val: {name: builtin, dataroot_gt: builtin, max_images: 1}
