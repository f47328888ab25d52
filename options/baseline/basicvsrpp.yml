# BasicVSR++, on ORCANet's data and schedule, with the same pretrained SPyNet.
extends: ../orcanet_seud.yml
network_g: {type: BasicVSRPlusPlusBaseline}

debug:
  network_g: {flow_weights: null}
