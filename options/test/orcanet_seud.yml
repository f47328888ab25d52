# Scores a trained ORCANet on DAVIS under each of the five SEUD settings, as its paper scores.
name: orcanet_seud
model_type: ORCANetModel

datasets:
  test_1: {name: DAVIS-setting1, type: SEUDDataset, dataroot_gt: datasets/DAVIS, setting: 1}
  test_2: {name: DAVIS-setting2, type: SEUDDataset, dataroot_gt: datasets/DAVIS, setting: 2}
  test_3: {name: DAVIS-setting3, type: SEUDDataset, dataroot_gt: datasets/DAVIS, setting: 3}
  test_4: {name: DAVIS-setting4, type: SEUDDataset, dataroot_gt: datasets/DAVIS, setting: 4}
  test_5: {name: DAVIS-setting5, type: SEUDDataset, dataroot_gt: datasets/DAVIS, setting: 5}

path:
  pretrain_network_g: experiments/orcanet_seud/models/net_g_latest.pth

val:
  metrics:
    psnr: {type: realweather_psnr, protocol: orcanet}
    ssim: {type: realweather_ssim, protocol: orcanet}
