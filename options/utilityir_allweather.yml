# UtilityIR on All-Weather, with both stages of the paper's schedule. docs/data.md describes the data.
#   realweather download allweather raindrop vgg16
name: utilityir_allweather
model_type: UtilityIRModel
manual_seed: 0

datasets:
  train:
    name: All-Weather
    type: AllWeatherDataset
    dataroot: datasets/allweather
    # Test1 and Snow100K-L are recognised by name. Raindrop's test images can only be told by content.
    held_out: [datasets/raindrop/test_a]
    validation_share: 0.02  # All-Weather has no validation split, so these scenes are left out to choose net_g_best.
    gt_size: 256
    batch_size_per_gpu: 2  # Each sample is two crops of one weather type.
    num_worker_per_gpu: 4
  val:
    name: held-out
    type: AllWeatherDataset
    dataroot: datasets/allweather
    validation_share: 0.02
    max_images: 16

network_g:
  type: UtilityIR

train:
  # An epoch is 27,000 samples, or 13,500 iterations: 40 epochs with every loss, then 30 with L1 and SSIM.
  total_iter: 945000
  fidelity_only_after: 540000
  optim_g: {type: AdamW, lr: 1.0e-4, betas: [0.5, 0.999], weight_decay: 0.01}
  # The rate falls from epoch 18. The paper gives no rate for its second stage, only a smaller one.
  scheduler:
    type: PiecewiseLinearLR
    points: [[0, 1], [243000, 1], [540000, 0], [540001, 0.1], [945000, 0]]

  pixel_opt: {type: L1Loss, loss_weight: 10}
  ssim_opt: {type: SSIMLoss, loss_weight: 5}
  perceptual_opt: {type: VGG16PerceptualLoss, loss_weight: 0.01, weights: timm/vgg16.tv_in1k}
  # Table 2's alternatives are SeverityRankingLoss and SeverityRegressionLoss.
  severity_opt: {type: MQRLoss, loss_weight: 0.75, margin: 0.06}
  contrastive_opt: {type: WeatherContrastiveLoss, loss_weight: 0.5, temperature: 0.4}

val:
  val_freq: 13500
  metrics:
    psnr: {type: realweather_psnr, protocol: utilityir}
    ssim: {type: realweather_ssim, protocol: utilityir}

logger:
  print_freq: 100
  save_checkpoint_freq: 13500
  keep_checkpoints: 3

debug:
  datasets:
    train: {dataroot: builtin, held_out: [], validation_share: null, gt_size: 32, num_worker_per_gpu: 0}
    val: {name: builtin, dataroot: builtin, validation_share: null, types: [snow], max_images: 1, short_side: 64}
  train:
    fidelity_only_after: 4
    perceptual_opt: {weights: null}
