# The weather estimator inside both bundled weights. Put openly licensed clean photos and clips in datasets/clean,
# and photos of other places in datasets/val.
model_type: WeatherEstimatorModel

datasets:
  train: {name: overviews, type: HazyOverviewsDataset, dataroot_gt: datasets/clean, batch_size_per_gpu: 32, num_worker_per_gpu: 0}
  val: {name: val, type: AllWeatherDataset, dataroot_gt: datasets/val, types: [haze], short_side: 192}

network_g: {type: WeatherEstimator}

train:
  total_iter: 12000
  warmup_iter: 60
  ema_decay: 0.998
  clip_grad_norm: 5
  optim_g: {type: Muon, lr: 1e-3, betas: [0.9, 0.99], weight_decay: 0.02}
  scheduler: {type: PiecewiseLinearLR, points: [[0, 1], [4000, 1], [12000, 0.01]]}
  pixel_opt: {type: LogMSELoss, loss_weight: 2, floor: 3e-4}
  presence_opt: {type: PresenceLoss}
  amount_opt: {type: L1Loss, loss_weight: 4}

speed: {precision: fp32}  # On a CPU, depthwise convolutions learn at half the speed in bf16.

val:
  val_freq: 4000
  metrics: {psnr: {type: realweather_psnr}}

logger:
  print_freq: 500
  save_checkpoint_freq: 250
  keep_checkpoints: 2

debug:
  datasets:
    train: {dataroot_gt: builtin, batch_size_per_gpu: 4}
    val: {name: builtin, dataroot_gt: builtin}
  network_g: {backbone_weights: null}
