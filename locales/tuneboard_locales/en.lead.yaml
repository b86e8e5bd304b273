section: {stage: Stage, model: Model, vision: Images and video, optimizer: Optimizer, services: Hub and trackers, scaling: Several devices and offload, megatron: Megatron}
command: {doctor: "Report what this machine can run"}
option: {verify: "also train a tiny model on each back end, and compare it with a plain loop"}
field:
  finetuning_type: {help: "LoRA and OFT train a small adapter. Freeze trains some layers. Full changes every weight and needs far more memory."}
  devices: {help: "The GPUs to use, by number, or cpu. Blank takes whichever are free first."}
  backend: {label: Back end, help: "With several processes, auto is DDP if the model fits one device, and FSDP2 if not."}
  num_processes: {label: Processes, help: "On each machine. One for each chosen GPU if blank, else 1."}
  zero_stage: {label: ZeRO stage, help: "2 shards gradients and optimizer state; 3 shards the weights too. Choosing one chooses DeepSpeed."}
  deepspeed: {label: DeepSpeed file, help: "Your own JSON configuration. Its auto values are filled in."}
  offload: {label: Offload, help: "Any of optimizer, weights and activations. Saves device memory and costs time."}
  offload_to: {label: Offload to, help: "Auto is host memory beside a GPU, and the disk without one."}
  nnodes: {label: Machines, help: "All of them must see the workspace under the same path."}
  node_rank: {label: This machine's number, help: "From 0. Machine 0 owns the run."}
  master_addr: {label: First machine's address, help: "As the other machines reach it."}
  master_port: {label: First machine's port, help: "Where the machines meet."}
  rdzv_id: {label: Rendezvous name, help: "With a name, the machines meet through torchrun's c10d rendezvous."}
  ddp_timeout: {label: Hang limit, help: "In seconds. Several processes that make no progress for this long fail the run."}
choice: {single: One device, ddp: DDP, fsdp2: FSDP2, deepspeed: DeepSpeed, megatron: Megatron}
combination:
  refused: "{first} does not work together with {second}. Change one of them; docs/scaling.md lists what goes together."
  missing_extra: "{setting} needs a package that is not installed. Run: pip install \"tuneboard[{extra}]\""
scaling:
  too_few_gpus: "{processes} processes need as many GPUs, and this run can use {gpus}. Lower num_processes, choose more devices, or set devices to cpu."
  no_such_node: "node_rank is {rank}, but with nnodes {nodes} the machines are numbered below that, from 0."
  precisions_differ: "The devices of this run would compute in different precisions. Set compute_type to one that all of them have."
  host_is_device: "Without a GPU, offloading to the host's memory saves nothing. Only offload to disk does, on the single and ddp back ends."
deepspeed:
  missing: "The DeepSpeed file {path} does not exist. Correct deepspeed, or leave it out and set zero_stage and offload."
  malformed: "{path} is not a DeepSpeed configuration. It must be a JSON object whose zero_optimization has a stage from 0 to 3."
  refused: "{path} switches on {key}, which Tuneboard cannot keep exact. Remove it from the file."
  disagrees: "{path} sets {key} to {value}, which differs from the setting {setting}. Write \"auto\" in the file, and give the value as that setting."
  unknown_auto: "{path} has \"auto\" for {key}, and Tuneboard has no value for that. Write one, or remove the key."
  own_schedule: "The scheduler in {path} is not used. The rate follows lr_scheduler_type and the warm-up settings."
  as_stage_2: "{path} asks for less than ZeRO stage 2. It runs as stage 2, which makes the same update in less memory."
ranks:
  failed: "Rank {rank} failed. {reason}"
  killed: "Rank {rank} was killed by {signal}, and the others were ended. If that was SIGKILL, the system may have run out of memory. Resume to go on from the last checkpoint."
  exited: "Rank {rank} ended with exit code {code}. What it printed says why."
  vanished: "Rank {rank} ended without a word, and the others were ended. Look at its machine, then resume to go on from the last checkpoint."
  hung: "Rank {rank} made no progress for {seconds} seconds while the others waited. The log shows where they were. If it was only slow, raise ddp_timeout and resume."
  all_hung: "No process made progress for {seconds} seconds. The log shows where each was. If they were only slow, raise ddp_timeout and resume."
  not_started: "torchrun could not run the processes ({reason}). On several machines, check master_addr and master_port."
  no_first_node: "No machine owns this run. Start it with node_rank 0 on one of them."
  folder_not_shared: "Rank {rank} cannot see {path}. All machines need the workspace on a shared disk, under the same path."
checkpoint:
  reloads_otherwise: "The model in {name} answers otherwise than the one that was trained (mean difference {difference}), so it was not published. The checkpoint is kept. Check that the base model has not changed."
page:
  deepspeed_config: DeepSpeed configuration
  node_commands: On each machine
  sbatch: Slurm script
doctor:
  versions: Versions
  devices: Devices
  backends: Back ends and extras
  usable: usable
  install: "not installed: pip install \"tuneboard[{extra}]\""
  broken: "installed, but it does not load: {reason}"
  no_gloo: "this build of torch has no distributed support"
  device: "{name}: {memory} of memory, computes in {precision}"
  unseen_gpus: "nvidia-smi lists GPUs that torch {version} does not see. Install a CUDA build of torch that suits the driver."
  verifying: "Each path trains a tiny model in {precision}, and is compared with a plain loop"
  agrees: "agrees (largest difference {difference})"
  differs: "DIFFERS (largest difference {difference})"
  failed: "FAILED: {reason}"
