# Scores the small ORCANet under setting 4. Put clean clips that it was not trained on in datasets/davis.
name: orcanet_small
model_type: ORCANetModel

datasets:
  test: {name: setting4, type: SEUDDataset, dataroot_gt: datasets/davis, setting: 4}

path:
  pretrain_network_g: experiments/orcanet_small/models/net_g_latest.pth
