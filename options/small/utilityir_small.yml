# The paper's UtilityIR, narrower, for minutes of one CPU core on synthetic weather. Put clean photos in datasets/clean.
name: utilityir_small
model_type: UtilityIRModel
manual_seed: 0

datasets:
  train:
    name: photos
    type: AllWeatherDataset
    dataroot_gt: datasets/clean
    types: [drops, rain+haze, snow]
    short_side: 256  # In larger photos, many crops miss the drops that their label names.
    gt_size: 64
    batch_size_per_gpu: 6
    num_worker_per_gpu: 0
  val: {name: builtin, type: AllWeatherDataset, dataroot_gt: builtin, short_side: 256}

network_g:
  type: UtilityIR
  width: 16
  residual_blocks: 2
  reconstruction_blocks: 1

train:
  total_iter: 2000
  warmup_iter: 50
  ema_decay: 0.99
  clip_grad_norm: 5
  optim_g: {type: Muon, lr: 1.5e-3, betas: [0.9, 0.99], weight_decay: 0.01}  # The paper's AdamW needs far longer.
  scheduler: {type: CosineAnnealingRestartLR, eta_min: 1.0e-5}
  # The paper's losses, less the perceptual one, which would cost more than the network.
  pixel_opt: {type: L1Loss, loss_weight: 10}
  ssim_opt: {type: SSIMLoss, loss_weight: 5}
  severity_opt: {type: MQRLoss, loss_weight: 0.75, margin: 0.06}
  contrastive_opt: {type: WeatherContrastiveLoss, loss_weight: 0.5, temperature: 0.4}

speed: {compile: false}

val:
  val_freq: 500
  metrics:
    psnr: {type: realweather_psnr}

logger:
  print_freq: 100
  save_checkpoint_freq: 250
  keep_checkpoints: 2
  use_tb_logger: false

debug:
  datasets:
    train: {dataroot_gt: builtin, gt_size: 32, batch_size_per_gpu: 2}
    val: {types: [snow], max_images: 1}
