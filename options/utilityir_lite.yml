# The photo network of the bundled weights, which removes rain, snow and drops. Haze is left to the weather estimator.
# Put openly licensed clean photos and clips in datasets/clean, and photos of other places in datasets/val.
model_type: UtilityIRModel

datasets:
  train:
    name: filmed
    type: FilmedPhotosDataset
    dataroot_gt: datasets/clean
    setting: [wide, wide, wide, wide, wide, wide, wide, wide, wide, wide, wide, wide, wide, wide, wide, 4]
    types: [clear, clear, rain, rain, rain, rain, rain, rain+haze, snow, snow, snow+haze, rain+snow, drops, drops, drops]
    keep_haze: true
    gt_size: 128
    batch_size_per_gpu: 10
    num_worker_per_gpu: 0
  val: {name: val, type: AllWeatherDataset, dataroot_gt: datasets/val, types: [rain, snow, drops], max_images: 20}

network_g: {type: UtilityIRLite, context_blocks: 1, overview_size: null, mixed_share: 0.3}

train:
  total_iter: 24000
  warmup_iter: 100
  ema_decay: 0.999
  clip_grad_norm: 3
  optim_g: {type: Muon, lr: 1.5e-3, betas: [0.9, 0.99], weight_decay: 0.03}
  scheduler: {type: PiecewiseLinearLR, points: [[0, 1], [5000, 1], [24000, 0.01]]}
  pixel_opt: {type: LogMSELoss, floor: 6e-5}
  severity_opt: {type: MQRLoss, loss_weight: 0.5, margin: 0.02}
  contrastive_opt: {type: WeatherContrastiveLoss, loss_weight: 0.02, temperature: 0.2, pooled: true}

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
