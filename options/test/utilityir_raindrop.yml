# UtilityIR on Raindrop's test_a (58 pairs). For the authors' weights, add
#   --force_yml path:pretrain_network_g=utilityir-setting1
name: utilityir_raindrop
model_type: UtilityIRModel

datasets:
  test: {name: Raindrop, type: AllWeatherDataset, dataroot: datasets/raindrop/test_a}

path:
  pretrain_network_g: experiments/utilityir_allweather/models/net_g_latest.pth

val:
  save_img: true
  metrics:
    # As the paper's Table 1 scores.
    psnr: {type: realweather_psnr, protocol: utilityir}
    ssim: {type: realweather_ssim, protocol: utilityir}
    # As WeatherDiffusion and BasicSR score.
    psnr_y: {type: realweather_psnr, protocol: "y"}
    ssim_y: {type: realweather_ssim, protocol: "y"}
