section: {stage: Stage, model: Model, vision: Images and video, optimizer: Optimizer, services: Hub and trackers, scaling: Several devices and offload, megatron: Megatron}
command: {doctor: "Report what this machine can run"}
