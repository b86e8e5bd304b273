# This translation is model-written.
language_name: "中文"
verbatim: "{text}"
did_you_mean: "是否想用 {name}？"

field:
  model_name_or_path: {label: "模型", help: "从列表选择，或输入任意 Hugging Face 名称或文件夹。"}
  dataset: {label: "数据集", help: "选择一个或多个，或输入文件、文件夹的路径。"}
  finetuning_type: {label: "方法", help: "LoRA 和 OFT 只训练一个小适配器；冻结微调只训练部分层；全量微调更新所有权重，所需内存大得多。"}
  eval_dataset: {label: "留出数据集", help: "不参与训练，用于验证曲线和评分。"}
  val_size: {label: "留出比例", help: "代替留出数据集：小于 1 表示比例，否则表示行数。"}
  dataset_dir: {label: "数据文件夹", help: "存放数据文件和 dataset_info.json。"}
  columns: {label: "列对应关系", help: "用于没有自带对应关系的数据集，例如 {{prompt: col_a, response: col_b}}。"}
  cutoff_len: {label: "上下文长度", help: "以 token 计，不会超过模型的上下文长度。"}
  overlong: {label: "超长的行", help: "从末尾截断，或直接丢弃。"}
  max_samples: {label: "行数上限", help: "每个数据集只读取开头的若干行。"}
  mix_strategy: {label: "混合方式", help: "直接拼接，或按权重混合，直到第一个（under）或最后一个（over）数据集用完。once 表示每行只用一次。"}
  interleave_probs: {label: "混合权重", help: "每个数据集一个，用逗号分隔；留空则相等。"}
  max_record_mb: {label: "单条记录上限", help: "单位 MiB，超过则拒绝该文件。"}
  max_record_depth: {label: "最大嵌套层数", help: "一条记录中列表和对象的层数。"}
  max_unpacked_mb: {label: "解压后大小上限", help: "单位 MiB，适用于压缩文件和工作簿。"}
  tokenized_path: {label: "已保存的词元", help: "一个文件夹。若不存在或为空，运行会把词元保存到这里；否则直接用其中的词元训练。"}
  streaming: {label: "流式读取数据", help: "边训练边读取，不下载，也不建词元缓存。需要 max_steps。"}
  buffer_size: {label: "打乱缓冲区", help: "每次分词并打乱多少条流式样本。"}
  disable_shuffling: {label: "保持文件顺序", help: "否则每轮按随机种子打乱。"}
  template: {label: "对话模板", help: "留空使用模型自带的模板，plain 为简单模板，也可填 LLaMA-Factory 的模板名或 Jinja 文件路径。"}
  default_system: {label: "系统提示词", help: "用于没有系统提示词的行。"}
  enable_thinking: {label: "思考模式", help: "关闭后会从回答中去掉推理，并告知模板。auto 表示开启，除非该模型曾在此以关闭状态训练。"}
  train_on_prompt: {label: "同时训练提示", help: "否则只训练回答。"}
  mask_history: {label: "只训练最后一个回答", help: "对话中更早的回答只作为上下文。"}
  stage: {label: "目标", help: "从每一行学到什么。sft 模仿回答，pt 学习原始文本；dpo 从成对的优选与被拒回答中学习，kto 从标为好或坏的回答中学习；rm 训练给回答打分的模型；grpo 和 ppo 按奖励改进模型自己的回答；distill 向教师模型学习。"}
  lora_rank: {label: "LoRA 秩", help: "秩越高，能学到的越多，占用内存也越多。"}
  lora_alpha: {label: "LoRA alpha", help: "更新量按 alpha 除以秩缩放；留空为秩的两倍。"}
  lora_dropout: {label: "LoRA 丢弃率", help: "训练时丢弃适配器输入的比例。"}
  lora_target: {label: "LoRA 作用层", help: "模块名称；all 表示输出头以外的所有线性层。"}
  additional_target: {label: "完整训练的模块", help: "与适配器一起整体训练，例如 lm_head。"}
  adapter_name_or_path: {label: "从已有适配器开始", help: "要继续训练的适配器的文件夹或在线仓库名称。多个用逗号分隔，只训练最后一个，其余保持冻结。"}
  trust_remote_code: {label: "运行模型自带的代码", help: "仅在模型确实需要且你信任它时开启。"}
  learning_rate: {label: "学习率", help: "调度过程中的最高学习率。也可填 auto，按规则和短试验自动选择。"}
  num_train_epochs: {label: "训练轮数", help: "遍历数据的次数。"}
  max_steps: {label: "训练步数", help: "大于 0 时取代训练轮数。"}
  global_batch_size: {label: "批大小", help: "留空则为批大小乘以累积步数。"}
  tokens_per_step: {label: "每步 token 数", help: "代替样本数：每一步填充到这么多 token。"}
  per_device_train_batch_size: {label: "每设备批大小", help: "只决定每步样本数；内存取决于每个微批次的 token 数。"}
  gradient_accumulation_steps: {label: "累积步数", help: "与批大小相乘。"}
  lr_scheduler_type: {label: "学习率调度", help: "学习率在训练中如何变化。"}
  warmup_steps: {label: "预热步数", help: "大于 0 时取代预热比例。"}
  warmup_ratio: {label: "预热比例", help: "学习率从 0 升到最高所占的步数比例。"}
  optim: {label: "优化器", help: "两个 AdamW 名称对应同一个融合实现。adamw_8bit、adafactor 和 muon 保存的状态更少。"}
  adam_beta1: {label: "Adam beta 1", help: "梯度均值的衰减率。"}
  adam_beta2: {label: "Adam beta 2", help: "梯度平方均值的衰减率。"}
  adam_epsilon: {label: "Adam epsilon", help: "保证除法的数值稳定。"}
  weight_decay: {label: "权重衰减", help: "不作用于归一化层、偏置和增益。"}
  max_grad_norm: {label: "梯度裁剪", help: "梯度范数的上限；0 表示不裁剪。"}
  seed: {label: "随机种子", help: "决定数据划分、顺序、适配器初始值和 dropout。"}
  packing: {label: "按 token 填充每一步", help: "把每步 token 数设为 批大小 × 累积步数 × 单行最大长度。"}
  output_dir: {label: "任务名称", help: "在页面中填写名称或 saves/ 下的文件夹；留空则按时间生成。"}
  logging_steps: {label: "记录间隔", help: "填步数、小于 1 的全程比例，或 epoch。第一步和最后一步总会记录。"}
  eval_steps: {label: "验证间隔", help: "填步数、小于 1 的全程比例，或 epoch。留空则全程验证五次，结束时总会验证。"}
  max_new_tokens: {label: "最长回答", help: "为评分生成回答时的词元数。留空则按期望回答的长度确定。在 grpo、ppo 和 distill 中也限制参与训练的生成结果：留空为 512，ppo 为 1024。"}
  num_beams: {label: "束宽", help: "大于 1 时，评分和预测的回答用束搜索生成，速度较慢。"}
  length_penalty: {label: "长度惩罚", help: "每条束的对数概率除以其长度的该次幂，因此值越大越偏向较长的回答。"}
  max_predictions: {label: "生成回答的数量", help: "从留出行中抽样，留空为全部；损失始终使用全部留出行。"}
  save_steps: {label: "检查点间隔", help: "填步数、小于 1 的全程比例，或 epoch。auto 为 500，保存较慢时会减少次数。结束和停止时也会保存。"}
  save_minutes: {label: "定时检查点", help: "距上一个检查点的分钟数；auto 为 10，保存较慢时会延长。此类检查点保留最新两个。"}
  save_total_limit: {label: "保留的检查点数", help: "保留最新的几个，需要时另加最佳的一个；留空为全部。"}
  early_stopping_steps: {label: "提前停止", help: "连续这么多次验证损失没有下降就结束。"}
  load_best_model_at_end: {label: "保留最佳检查点", help: "以验证损失最低的那一步作为结果。"}
  overwrite_output_dir: {label: "覆盖", help: "删除同名旧任务的结果。"}
  devices: {label: "设备", help: "要使用的 GPU 编号，或 cpu；留空则使用最先空闲的 GPU。"}
  compute_type: {label: "精度", help: "auto 会选择在该设备上可用且快的精度。"}
  layout: {label: "批次布局", help: "packed 不含填充；auto 在模型允许时使用 packed。"}
  micro_batch_tokens: {label: "每个微批次的 token 数", help: "数字或 auto；影响内存和速度。除使用 dropout、8 位权重或 MoE 均衡损失外，更新保持不变。"}
  gradient_checkpointing: {label: "梯度检查点", help: "以时间换内存；auto 仅在需要时开启。"}
  backend: {label: "后端", help: "多进程时，若单个设备能容纳模型，auto 使用 DDP，否则使用 FSDP2。"}
  num_processes: {label: "进程数", help: "每台机器的进程数。留空则每块所选 GPU 一个，未选则为 1。"}
  share_prefixes: {label: "共享前缀", help: "在结果不变的前提下，样本相同的开头只计算一次。"}
  compile_kernels: {label: "编译内核", help: "编译归一化、旋转位置编码、门控激活和损失。auto 表示计时显示划算时才编译。"}
  predict_with_generate: {label: "训练时为回答评分", help: "每次验证时也生成回答并绘制其得分。更慢，但不改变学到的内容。"}
  per_device_eval_batch_size: {label: "同时生成的回答数", help: "一次最多生成这么多条；留空为 64。越少越省内存。"}
  use_rslora: {label: "秩稳定 LoRA", help: "更新量按 alpha 除以秩的平方根缩放，在秩较高时有帮助。"}
  use_dora: {label: "DoRA", help: "同时训练权重各行的模长。更慢，但在秩较低时往往效果更好。"}
  pissa_init: {label: "PiSSA 初始化", help: "用各权重最大的奇异值初始化适配器。保存为两倍秩的普通 LoRA。"}
  pissa_iter: {label: "PiSSA 迭代次数", help: "快速奇异值分解的步数。-1 表示精确分解，速度较慢。"}
  oft_rank: {label: "OFT 块数", help: "每层的旋转块数量。此项与块大小须有一个为 0。"}
  oft_block_size: {label: "OFT 块大小", help: "每个旋转块的宽度。此项与块数须有一个为 0。"}
  oft_target: {label: "OFT 作用层", help: "层的名称，用逗号分隔；all 表示输出头以外的所有线性层。"}
  module_dropout: {label: "OFT 丢弃率", help: "训练时每次前向丢弃的旋转块比例。"}
  create_new_adapter: {label: "叠加新适配器", help: "冻结给定的适配器，在其上训练一个新的。保存的适配器会包含它们。"}
  quantization_bit: {label: "量化", help: "4 或 8：以该位数存放基座模型（QLoRA），省内存但更慢。留空则不量化。"}
  quantization_type: {label: "4 位类型", help: "nf4 最适合正态分布的权重。"}
  double_quantization: {label: "双重量化", help: "同时量化缩放系数，每个权重约节省 0.4 位。"}
  freeze_trainable_layers: {label: "训练的层数", help: "训练最后 N 层；为负数时训练最前 N 层。使用 LLaMA Pro 时，它是新增块的数量。"}
  use_llama_pro: {label: "LLaMA Pro", help: "只训练通过“模型”页的“扩展”或 tuneboard expand 加入模型的块。"}
  freeze_trainable_modules: {label: "层内训练的部分", help: "例如 mlp 或 self_attn，用逗号分隔；也可填 all。"}
  freeze_extra_modules: {label: "其他训练的模块", help: "各层之外的模块，例如 embed_tokens、norm 或 lm_head，用逗号分隔。"}
  add_tokens: {label: "新增 token", help: "加入词表，用逗号分隔。嵌入层和输出头也会随之训练。"}
  add_special_tokens: {label: "新增特殊 token", help: "与新增 token 相同，但标记为特殊，解码时可以略去。"}
  resize_vocab: {label: "调整词表大小", help: "让分词器的每个 token 在模型中都有一行，并训练嵌入层和输出头。新增 token 时自动开启。"}
  rope_scaling: {label: "RoPE 缩放", help: "单行最大长度超过模型的上下文长度时，拉伸位置编码以容纳它。"}
  neftune_noise_alpha: {label: "NEFTune 噪声", help: "训练时向嵌入加入此强度的噪声，常用 5。留空则不加。"}
  moe_aux_loss_coef: {label: "专家均衡", help: "混合专家模型均衡损失的权重。留空则关闭。"}
  hub_name: {label: "模型平台", help: "非本地文件夹的模型从哪里获取。auto 为 Hugging Face，除非 USE_MODELSCOPE_HUB、USE_OPENMIND_HUB 或 LlamaBoard 的用户设置另有指定。"}
  model_revision: {label: "模型版本", help: "模型在平台上的分支、标签或提交。文件夹只有一个版本。"}
  cache_dir: {label: "下载文件夹", help: "存放下载的模型。留空则使用平台的默认缓存。"}
  report_to: {label: "跟踪工具", help: "同时把曲线和评分发送到 tensorboard、wandb 或 mlflow，多个用逗号分隔。all 表示所有已安装的。"}
  run_name: {label: "跟踪工具中的名称", help: "此任务在 Weights & Biases 和 MLflow 中的名称。留空则使用其文件夹名。"}
  zero_stage: {label: "ZeRO 阶段", help: "2 对梯度和优化器状态分片；3 还会对权重分片。选择任一项即使用 DeepSpeed。"}
  deepspeed: {label: "DeepSpeed 文件", help: "你自己的 JSON 配置，其中的 auto 值会自动填入。"}
  offload: {label: "卸载", help: "可任选 optimizer、weights 和 activations。以时间换设备内存。"}
  offload_to: {label: "卸载到", help: "auto 在有 GPU 时使用主机内存，否则使用磁盘。"}
  nnodes: {label: "机器数", help: "所有机器都必须能以相同路径访问工作区。"}
  node_rank: {label: "本机编号", help: "从 0 开始。任务由 0 号机器管理。"}
  master_addr: {label: "首台机器地址", help: "其他机器访问它所用的地址。"}
  master_port: {label: "首台机器端口", help: "各机器会合所用的端口。"}
  rdzv_id: {label: "会合名称", help: "填写后，各机器通过 torchrun 的 c10d 会合机制连接。"}
  ray_num_workers: {label: "Ray 工作进程数", help: "大于 1 时，运行提交给 Ray，每个工作进程使用一块 GPU。"}
  ray_init_kwargs: {label: "Ray 选项", help: "ray.init 的关键字，例如 {{address: auto}}。只要给出，单个工作进程也会提交给 Ray。"}
  ddp_timeout: {label: "卡住时限", help: "以秒计。多进程这么久没有进展，任务即失败。"}
  tensor_model_parallel_size: {label: "张量并行", help: "分担每层矩阵的进程数。最好限于一台机器内。"}
  pipeline_model_parallel_size: {label: "流水线并行", help: "按顺序均分各层的进程数。"}
  context_parallel_size: {label: "上下文并行", help: "分担每行 token 的进程数。适用于很长的行。"}
  expert_model_parallel_size: {label: "专家并行", help: "在混合专家模型中分担每层专家的进程数。"}
  sequence_parallel: {label: "序列并行", help: "配合张量并行，同时切分矩阵之间的激活值以节省内存。"}
  use_distributed_optimizer: {label: "分布式优化器", help: "在各副本之间切分 fp32 权重和优化器状态以节省内存。"}
  overlap_grad_reduce: {label: "重叠梯度归约", help: "在最后一次反向传播仍在进行时汇总各副本的梯度。"}
  overlap_param_gather: {label: "重叠权重收集", help: "在下一次前向传播期间收集更新后的权重。同时也会重叠梯度归约。"}
  fp8: {label: "FP8", help: "以 8 位做矩阵乘法。需要 Transformer Engine 以及 Ada、Hopper 或更新的 GPU。"}
  mtp_num_layers: {label: "多 token 预测", help: "额外的层数，每层学习再往后多预测一个 token。只在训练时起作用。"}
  mtp_loss_scaling_factor: {label: "多 token 权重", help: "额外层的平均损失相对于主损失的权重。"}
  momentum: {label: "动量", help: "0 为普通 SGD；常用 0.9。"}
  nesterov: {label: "Nesterov 动量", help: "需要动量大于 0。"}
  use_galore: {label: "GaLore", help: "只为每个矩阵梯度的低秩投影保存优化器状态。"}
  use_apollo: {label: "APOLLO", help: "用低秩投影求出的系数缩放每个矩阵的梯度，因此状态很少。"}
  galore_target: {label: "GaLore 目标层", help: "线性层名称的一部分，用逗号分隔。all 表示输出头以外的所有线性层。"}
  galore_rank: {label: "GaLore 秩", help: "投影后梯度的秩。秩越大，优化器状态越多。"}
  galore_update_interval: {label: "GaLore 投影更新间隔", help: "每隔这么多步重新计算投影。"}
  galore_proj_type: {label: "GaLore 投影方向", help: "std 把矩阵较短的一边缩减到秩，left 缩减行，right 缩减列。"}
  galore_layerwise: {label: "逐层 GaLore", help: "在反向传播中更新每个权重并释放其梯度。每步是单设备上的一个微批次，且不做梯度裁剪。"}
  apollo_target: {label: "APOLLO 目标层", help: "线性层名称的一部分，用逗号分隔。all 表示输出头以外的所有线性层。"}
  apollo_rank: {label: "APOLLO 秩", help: "投影后梯度的秩。秩越大，优化器状态越多。"}
  apollo_update_interval: {label: "APOLLO 投影更新间隔", help: "每隔这么多步重新计算投影。"}
  apollo_proj_type: {label: "APOLLO 投影方向", help: "std 把矩阵较短的一边缩减到秩，left 缩减行，right 缩减列。"}
  apollo_layerwise: {label: "逐层 APOLLO", help: "在反向传播中更新每个权重并释放其梯度。每步是单设备上的一个微批次，且不做梯度裁剪。"}
  galore_scale: {label: "GaLore 缩放系数", help: "乘在被投影矩阵的更新量上。"}
  apollo_scale: {label: "APOLLO 缩放系数", help: "其平方根乘在被投影矩阵的更新量上。"}
  apollo_proj: {label: "APOLLO 投影方式", help: "random 几乎没有开销，svd 沿梯度的主方向投影。"}
  apollo_scale_type: {label: "APOLLO 缩放粒度", help: "每个通道一个系数，或整个张量一个系数。"}
  use_badam: {label: "BAdam", help: "每次只训练模型的一部分，只为这部分保存梯度和状态。"}
  badam_mode: {label: "BAdam 划分方式", help: "layer 每次训练一个块，ratio 每次训练每个权重的一部分。"}
  badam_switch_mode: {label: "BAdam 块顺序", help: "各块轮流训练的顺序。fixed 始终训练同一个块。"}
  badam_switch_interval: {label: "BAdam 每块步数", help: "每个块连续训练的步数。-1 表示不切换。"}
  badam_start_block: {label: "BAdam 起始块", help: "在被训练的块中从 0 开始计数。留空则由顺序决定。"}
  badam_update_ratio: {label: "BAdam 更新比例", help: "每个权重每次训练的比例，每次持续 100 步。"}
  badam_mask_mode: {label: "BAdam 掩码", help: "被训练的元素是相邻的，还是分散在整个权重中。"}
  use_adam_mini: {label: "Adam-mini", help: "每行或每个注意力头只保存一个二阶矩的 AdamW，状态减半。"}
  muon_momentum: {label: "Muon 动量", help: "用于隐藏层矩阵，其余部分由 AdamW 训练。"}
  decoder_weight_decay: {label: "解码器权重衰减", help: "模型带有视觉塔或编码器时，用于语言模型及其输出头。留空则与其余部分相同。"}
  no_weight_decay: {label: "免除权重衰减", help: "其他不做衰减的名称，例如 embed_tokens。"}
  layer_decay: {label: "逐层衰减", help: "每层的学习率为其上方一层的学习率乘以此系数。"}
  no_layer_decay: {label: "免除逐层衰减", help: "无论在哪一层都保持完整学习率的名称。"}
  lr_multipliers: {label: "学习率倍数", help: "每个名称一个系数，例如 connector: 10, score: 5。"}
  loraplus_lr_ratio: {label: "LoRA+ 倍率", help: "LoRA 的 B 矩阵的学习率倍数，常用 16。留空则关闭。"}
  loraplus_lr_embedding: {label: "LoRA+ 嵌入学习率", help: "使用 LoRA+ 时，嵌入层适配器的 B 矩阵的学习率。"}
  pref_loss: {label: "偏好损失", help: "sigmoid 即普通 DPO。它与 hinge、ipo 都要对比参考模型；orpo 和 simpo 不需要。"}
  pref_beta: {label: "Beta", help: "奖励的尺度。越高，模型越贴近参考模型。在 orpo 中是几率比的权重；simpo 宜取 2 左右。"}
  pref_ftx: {label: "SFT 权重", help: "按此权重加入选中回答或好回答的监督损失，使其保持较高概率。"}
  use_dft_loss: {label: "DFT 损失", help: "按模型给出的概率为每个词元加权。验证仍使用交叉熵。"}
  use_asft_loss: {label: "ASFT 损失", help: "在 DFT 之上，惩罚偏离参考模型；参考模型每一步都要运行。"}
  asft_alpha: {label: "ASFT 锚定权重", help: "与参考模型之间 KL 散度的权重。"}
  use_eaft_loss: {label: "EAFT 损失", help: "按模型在该处的不确定程度为每个词元加权，从而少遗忘它有把握的内容。"}
  eaft_alpha: {label: "EAFT 指数", help: "每个词元权重的幂次。0 即普通交叉熵。"}
  dpo_label_smoothing: {label: "标签平滑", help: "预计标反的偏好对所占的比例，须小于 0.5。"}
  simpo_gamma: {label: "目标差距", help: "选中回答的奖励应比被拒回答高出多少。"}
  ld_alpha: {label: "长度去敏", help: "LD-DPO：较长回答超出较短回答的那部分词元的权重。留空则所有词元权重相同。"}
  kto_chosen_weight: {label: "好回答的权重", help: "好回答较少时可调高。"}
  kto_rejected_weight: {label: "差回答的权重", help: "差回答较少时可调高。"}
  reward_funcs: {label: "奖励", help: "以逗号分隔：exact_match、math、regex、json_schema、tool_call、length、reasoning_format、reward_model、judge，或 FILE.py:FUNCTION。"}
  reward_weights: {label: "奖励权重", help: "每个奖励一个数，顺序相同。留空则都为 1。"}
  reward_pattern: {label: "要奖励的模式", help: "用于 regex 奖励：在生成结果中找到该正则表达式则得 1。"}
  reward_schema: {label: "要奖励的 JSON Schema", help: "用于 json_schema 奖励：一个 schema 或保存它的文件。留空则任何 JSON 对象或数组都得分。"}
  reward_length: {label: "要奖励的长度", help: "用于 length 奖励：不超过这么多词元得 1，更长则更少，被截断得 0。"}
  reward_model: {label: "奖励模型", help: "rm 阶段的一次训练，或单标签分类器的文件夹或 Hub 名称。"}
  reward_model_adapters: {label: "奖励模型的适配器", help: "加在奖励模型上的适配器，以逗号分隔。"}
  judge_model: {label: "评审模型", help: "用于 judge 奖励：一次训练、一个模型，或 OpenAI 风格端点的基础 URL；提示和生成结果会发送到该端点。"}
  judge_rubric: {label: "评审标准", help: "用你自己的话描述。留空则为：正确、完整、清晰的回答。"}
  reward_timeout: {label: "奖励的时间限制", help: "你的奖励函数处理一步的全部生成结果时，一次调用最多可用的秒数。"}
  teacher_model: {label: "教师模型", help: "一次训练、一个模型，或 OpenAI 风格端点的基础 URL。词表不同的模型或端点通过写出的回答来教。"}
  lmbda: {label: "自身采样的比例", help: "使用学生自己采样结果的步数比例。其余步使用行中的回答（如果有）。"}
  num_generations: {label: "每个提示的生成数", help: "它们相互比较，越多信号越好，耗时也越长。"}
  temperature: {label: "温度", help: "用于参与训练的生成结果。留空则为 1，ppo 为 0.95。"}
  top_p: {label: "采样 top-p", help: "小于 1 时不会尝试低概率词元，会使更新有偏。留空则为 1，ppo 为 0.7。"}
  beta: {label: "Beta", help: "在 grpo 和 ppo 中是与参考模型的 KL 散度的权重，留空分别为 0 和 0.2。在 distill 中从 0（正向 KL）到 1（反向 KL），留空为 0.5。"}
  loss_type: {label: "GRPO 损失", help: "dapo 对一步的全部词元取平均，grpo 先在每个生成结果内取平均，dr_grpo 除以允许的最大长度。"}
  scale_rewards: {label: "奖励缩放", help: "优势除以该提示的奖励标准差（group）、整步的标准差（batch），或不缩放。"}
  importance_sampling_level: {label: "重要性采样", help: "每个词元有各自的概率比，还是一个生成结果的词元共用一个（GSPO）。"}
  num_iterations: {label: "每批的步数", help: "连续多少步使用同一批生成结果训练。"}
  epsilon: {label: "裁剪范围", help: "在同一批上反复更新时，词元的概率比最多可偏离 1 多少。"}
  epsilon_high: {label: "向上的裁剪范围", help: "同上，但针对向上的偏离。留空则与裁剪范围相同。"}
  mask_truncated_completions: {label: "跳过被截断的生成结果", help: "达到最大长度的生成结果不参与训练，但其奖励仍计入该提示的均值。"}
  ppo_epochs: {label: "PPO 轮数", help: "每一步遍历其生成结果的次数。"}
  ppo_buffer_size: {label: "PPO 缓冲区", help: "每一步一次采样多少批提示。"}
  ppo_target: {label: "目标 KL", help: "Beta 会自动调整，使每个生成结果的 KL 散度接近该值。0 表示固定 beta。"}
  ppo_score_norm: {label: "奖励归一化", help: "用迄今所有奖励的均值和标准差对每个奖励做标准化。"}
  ppo_whiten_rewards: {label: "白化词元奖励", help: "估计优势之前，把一步中逐词元的奖励缩放到单位方差。"}
  ref_model: {label: "参考模型", help: "文件夹或在线仓库名称，分词器须相同。留空则使用训练前的模型，即关闭所训练的适配器。"}
  ref_model_adapters: {label: "参考模型适配器", help: "加到参考模型上的适配器，用逗号分隔。"}
  freeze_vision_tower: {label: "冻结视觉或音频编码器", help: "图像或音频编码器的权重保持不变，也不添加适配器。"}
  freeze_multi_modal_projector: {label: "冻结投影层", help: "编码器与语言模型之间的层保持权重不变，也不添加适配器。"}
  freeze_language_model: {label: "冻结语言模型", help: "只训练视觉塔、投影层或两者。"}
  media_dir: {label: "图像、视频与音频文件夹", help: "数据集中路径的起点。留空则先查找数据文件夹，再查找数据文件所在的文件夹。"}
  image_max_pixels: {label: "图像像素上限", help: "更大的图像会被缩小。填写数字，或宽和高，例如 768*768。"}
  image_min_pixels: {label: "图像像素下限", help: "更小的图像会被放大。"}
  do_image_splitting: {label: "图像切块", help: "SmolVLM 把一张图像切成最多 17 块读取。关闭后只读一块，且不超过像素上限，开销小得多，但会丢失细节。"}
  video_max_pixels: {label: "视频帧像素上限", help: "更大的帧会被缩小。填写数字，或宽和高，例如 256*256。"}
  video_min_pixels: {label: "视频帧像素下限", help: "更小的帧会被放大。"}
  video_fps: {label: "每秒帧数", help: "从每秒视频中抽取多少帧。"}
  video_maxlen: {label: "视频帧数上限", help: "更长的视频会从头到尾更稀疏地抽帧。"}
  audio_sampling_rate: {label: "音频采样率", help: "每个音频文件都会重采样到此采样率。留空表示模型自身的采样率，其他值会被拒绝。"}
  data_version: {label: "数据规则", help: "选取行并生成 token 的规则的版本。运行会沿用开始时的版本，以便继续训练。"}
  num_cycles: {label: "余弦周期数", help: "学习率从最大值降到零的次数，至少为 2。"}
  save_only_model: {label: "只保留模型", help: "从最新检查点以外的检查点中删除优化器状态，结束时也从最新的删除。完成后的运行无法延长。"}
  encoding: {label: "编码", help: "文本文件的编码，例如 utf-8、cp1252 或 gbk。留空则自动检测。"}
  sheet: {label: "工作表", help: "要读取的工作表。留空则选用存放数据的那一张。"}
  dataset_options: {label: "各数据集的选项", help: "取代随数据集保存的选项，例如 {{a.xlsx: {{sheet: May}}}}。任务会把它们记录在这里。"}

section:
  data: "数据"
  large_data: "大型数据集"
  chat: "对话格式"
  method: "方法细节"
  training: "训练"
  output: "评分与检查点"
  execution: "速度与内存"
  stage: "训练阶段"
  model: "模型详情"
  vision: "图像、视频与音频"
  optimizer: "优化器"
  services: "模型平台与跟踪工具"
  scaling: "多设备与卸载"
  megatron: "Megatron"
  basic: "模型、数据与方法"
  lean_optimizers: "省显存的优化器"
  ray: "Ray"

choice:
  lora: "LoRA"
  full: "全量"
  oft: "OFT"
  freeze: "冻结"
  nf4: "NF4"
  fp4: "FP4"
  dynamic: "动态 NTK"
  yarn: "YaRN"
  llama3: "Llama 3"
  huggingface: "Hugging Face"
  modelscope: "ModelScope"
  openmind: "OpenMind"
  single: "单设备"
  ddp: "DDP"
  fsdp2: "FSDP2"
  deepspeed: "DeepSpeed"
  megatron: "Megatron"
  sft: "监督微调"
  pt: "预训练"
  dpo: "偏好对"
  kto: "好坏反馈（KTO）"
  rm: "奖励模型"
  grpo: "GRPO"
  ppo: "PPO"
  distill: "蒸馏"
  dapo: "DAPO"
  dr_grpo: "Dr. GRPO"
  sigmoid: "DPO"
  hinge: "Hinge"
  ipo: "IPO"
  orpo: "ORPO"
  simpo: "SimPO"
  bits_none: "无"
  bits_8: "8 位"
  bits_4: "4 位 (QLoRA)"

expected:
  either: "{first} 或 {second}"
  greater_than: "大于 {limit} 的值"
  greater_than_equal: "不小于 {limit} 的值"
  less_than: "小于 {limit} 的值"
  less_than_equal: "不大于 {limit} 的值"
  whole_number: "整数"
  number: "数字"
  boolean: "true 或 false"
  text: "文本"
  names: "一个或多个用逗号分隔的值"

setting:
  invalid: "{key} 不能是 {value}。可以填写：{expected}。"
  unknown: "没有名为 {key} 的设置。{hint}"
  no_value: "--{key} 后面需要一个值。"
  stray_argument: "{word} 不是设置。请写成 --key value 或 key=value；如有配置文件，请放在最前面。"
  either: "{first} 和 {second} 不能同时设置，请清空其中一个。"
  needs: "{key} 只能配合 {other} 使用，请修改其中一个。"
  needs_held_out: "{key} 需要留出数据，请设置 val_size 或 eval_dataset。"
  without_effect: "{other} 为 {value} 时，{key} 不起作用。"
  bad_columns: "columns 不能是 {value}。请写成 {{prompt: col_a, response: col_b}} 的形式，可用的键：{roles}。模板请放在单引号中。"
  bad_dataset_options: "dataset_options 的值是 {value}。请给出各数据集的名称及其选项，例如 {{a.xlsx: {{sheet: May}}}}。可用选项：{keys}。"
  bad_val_size: "val_size 不能是 {value}。请填写小于 1 的比例或整数行数。"
  val_size_takes_all: "val_size {value} 会留出全部 {rows} 行。请调低它或增加数据。"
  one_weight_each: "interleave_probs 有 {weights} 个权重，但有 {datasets} 个数据集。请为每个数据集提供一个。"
  schedule_refused: "lr_scheduler_type 无法配合当前的 learning_rate 和预热使用：{reason}。"
  no_such_module: "{key} 指定的 {name} 在此模型中不存在。可用的有：{known}。"
  no_such_device: "devices 指定的 {name} 不可用。可选：{available}。"
  torch_sees_no_gpu: "devices 指定了 GPU，但 torch {version} 无法使用它。请选择 cpu，或安装与驱动匹配的版本：{command}"
  no_bf16: "{device} 不支持 bf16。请把 compute_type 设为 auto 或 fp16。"
  no_checkpointing: "此模型不支持梯度检查点。请把 gradient_checkpointing 设为 auto 或 false。"
  never_restarts: "num_cycles 为 1 时，lr_scheduler_type: cosine_with_restarts 不会重启。请将 num_cycles 设为 2 或更大，或改用与单个周期相同的 cosine。"
  unknown_encoding: "encoding 的值 {value} 不是 Python 已知的文本编码。请填写 utf-8、cp1252 或 gbk 等名称，或者留空。"

file:
  missing: "{path} 不存在，请检查路径。"
  unreadable: "无法读取 {path}：{reason}。请修正文件后重试。"
  bad_yaml: "{path} 第 {line} 行不是有效的 YAML：{reason}。请修正后重试。"
  not_utf8: "{path} 不是 UTF-8 文本，请另存为 UTF-8。"
  not_settings: "{path} 中没有设置。每项设置应占一行，例如 learning_rate: 1e-4。"
  repeated_key: "{path} 两次设置了 {key}，请删除其中一行。"
  newer_format: "{path} 的格式版本是 {version}，当前的 Tuneboard 无法识别。请升级 Tuneboard。"
  set_aside: "{path} 为空或已损坏，已另存为 {kept}，现使用默认设置。"

dataset:
  none_chosen: "尚未选择数据集。请把 dataset 设为名称或路径。"
  missing: "没有名为 {name} 的数据集。请填写文件或文件夹的路径，或 {info} 中的名称。{hint}"
  entry_without_file: "{info} 中的条目 {name} 缺少 file_name 或 hf_hub_url，请补上。"
  entry_file_missing: "{info} 中的条目 {name} 指向不存在的 {path}，请修正其 file_name。"
  empty_folder: "文件夹 {path} 中没有数据文件。支持的扩展名：{suffixes}。"
  bad_info: "{info} 必须是一个 JSON 对象，把数据集名称映射到对应条目。"
  bad_entry: "{info} 中的条目 {name} 必须是对象，其中 file_name 为文本，columns 和 tags 为对象。"
  other_hub: "{info} 中的数据集 {name} 只有 {key}，Tuneboard 无法读取。请下载后填写其 file_name，或添加 hf_hub_url。"
  only_held_out: "文件夹 {name} 只有验证和测试文件（{files}），这些文件不会用于训练。请添加训练文件，或直接给出要训练的文件路径。"
  no_such_split: "数据集 {name} 要求划分 {split}，但 {path} 中没有这样命名的文件或子文件夹。请修正 dataset_info.json 中的 split。"
  choose_subset: "{name} 有多个子集：{subsets}。请在 dataset_info.json 的条目中用 subset 选择一个，或设置 dataset_options: {{{name}: {{subset: {first}}}}}。"
  no_such_subset: "{name} 没有名为 {subset} 的子集。请把 subset 设为以下之一：{subsets}。"
  no_place_for_options: "dataset_dir 是 {dataset_dir} 而不是文件夹，无法保存对 {name} 的选择。请在 dataset_options 中指定。"
  setting_unused: "设置 {key} 不起作用：每个数据集要么有自己的值，要么用不到它。数据集自己的值可在“数据”页、dataset_info.json 或 dataset_options 中修改。"
  options_unused: "dataset_options 中的 {name} 既不在 dataset 也不在 eval_dataset 里，这些选项不起作用。"
  split_slice: "数据集 {name} 的 split 为 {split}，但本地数据集的 split 必须是名称；文件夹也可用 + 连接多个名称。如需取一部分，请使用 num_samples 或 val_size。"

model:
  none_chosen: "尚未选择模型。请把 model_name_or_path 设为 Hugging Face 名称或文件夹。"
  no_such_folder: "模型 {name} 既不是已有的文件夹，也不是 Hugging Face 名称。请检查 model_name_or_path。"
  not_a_model_folder: "文件夹 {path} 中没有 {marker}。请选择包含该文件的文件夹。"
  not_found: "模型 {name} 不是本地文件夹，也无法从 {hub} 获取。请检查拼写、hub_name 和 model_revision；私有模型需要在 {token} 中设置令牌。"
  gated: "模型 {name} 需要授权。请在它的 {hub} 页面上接受许可，然后把访问令牌设置到 {token}。"
  needs_remote_code: "模型 {name} 自带代码。如果你信任它，请指定 trust_remote_code=true。在页面中可勾选该设置；对已有的运行，请在“运行”标签页中允许。"
  unloadable: "无法把 {name} 作为因果语言模型加载：{reason}"
  unsafe_pickle: "{name} 的权重文件中含有张量以外的内容，加载时可能会执行代码。请使用 safetensors 格式的副本。"
  missing_weights: "{name} 缺少因果语言模型所需的 {count} 个张量，例如 {first}。请选择完整的模型。"
  adapter_mismatch: "适配器 {adapter} 与模型 {name} 不匹配。请选择训练它时所用的模型。"
  no_tokenizer: "{name} 没有分词器文件。请把它们复制到模型文件夹中。"
  no_eos: "{name} 的分词器没有结束符，回答将无法结束。请在其 tokenizer_config.json 中设置 eos_token。"
  tokenizer_mismatch: "{name} 的分词器产生了 token {id}，但模型只有 {rows} 个。请使用与模型配套的分词器。"
  unreachable: "模型 {name} 不是本地文件夹，且 {hub} 没有响应，无法获取。请检查网络、把 {mirror} 设为镜像地址，或换一个 hub_name。"
  offline: "模型 {name} 不是本地文件夹，且已设置 HF_HUB_OFFLINE，无法获取。请取消该变量运行一次，或把 cache_dir 设为存有完整模型的缓存。"
  no_revision: "模型 {name} 在 {hub} 上没有该版本。请检查 model_revision。"
  cache_unwritable: "无法把模型 {name} 下载到 {path}：{reason}。请把 cache_dir 设为有写权限的文件夹。"
  no_room: "模型 {name} 需要 {needed} MB，而 {path} 只剩 {free} MB。请腾出空间，或把 cache_dir 设为其他磁盘上的文件夹。"
  adapter_beside: "{name} 的文件夹中还有一个适配器，它不属于该模型，不会被应用。如需使用，请在 adapter_name_or_path 中指定。"
  needs_hub_kernel: "此模型需要已编译的内核 {kernel}，它将从 Hugging Face 下载并运行。如要允许，请在环境中设置 USE_HUB_KERNELS=1；或改用该模型未量化的版本。"

template:
  unknown: "template 不能是 {name}。请留空以使用模型自带的模板，或填写 plain、LLaMA-Factory 的模板名或 Jinja 文件的路径。"
  broken: "对话模板无法处理简单的对话：{reason}。请修正它，或把 template 设为 plain。"
  leaves_out_answers: "对话模板遗漏了助手的回答。请修正它，或把 template 设为 plain。"
  loses_most_rows: "聊天模板无法表达 {name} 的 {rows} 行中的 {count} 行。{file} 第 {row} 行：{reason} 请换一个模型或模板，或修改这些行。"
  served_otherwise: "使用此聊天模板和分词器时，回答在训练时所接的词元与服务时发送的不同，或回答不会结束。请修正模板，或将 template 设为 plain。"

data:
  no_rows: "{name} 没有任何行。请选择其他数据集。"
  cutoff_is_context: "此模型最多读取 {cutoff} 个 token，因此以它作为 cutoff_len。"
  plain_template: "此模型没有对话模板，因此使用简单模板，回答以 {eos} 结束。"
  model_written: "{name} 由模型 {teacher} 编写。其分数衡量的是与该模型的一致程度，请抽查一些行。"

data_warning:
  one_example_a_turn: "{name}：模板会改写之前的轮次，因此有 {count} 行的每个回答各自成为一个样本。"
  raw_text: "{name}：有 {count} 行是纯文本而不是对话，因此其全部 token 都会被训练。"
  rejected_unused: "{name}：有 {count} 行是偏好对，只训练其中被选中的回答；stage: dpo 会同时使用两个回答。"
  thinking_off: "{name}：enable_thinking 已关闭，因此 {count} 行中的推理内容不参与训练。"
  split: "{name}：有 {count} 篇文档长于 cutoff_len，已切成多段，使全部文本都参与训练。"
  loose_marks: "{name}：有 {count} 行带有 <image>、<video> 或 <audio> 标记却没有文件，因此标记会被当作文本训练。如果文件在某一列中，请在 columns 中把该列的用途设为 images、videos 或 audios。"
  one_example_an_answer: "{name}：此模型用自己的 EOS 结束回答，而模板不会在后续提示中重复它，因此 {count} 行中的每个回答各自成为一个样本。"
  lost_part: "{name}：已存储的词元中有 {count} 行缺少被聊天模板略去的部分。新的运行会完整训练这类行，或将其丢弃。"
  control_text: "{name}：有 {count} 行的文本中写有模型的控制词元，它们会作为普通字符训练。"
  rendered_chat: "{name}：有 {count} 行是模型自身格式的完整对话。它们会使用其控制词元，且所有词元都参与训练。"

comparison:
  differs: "其对数概率与模型自身的结果相差 {difference}"
  gradients_differ: "其梯度与模型自身的结果相差 {difference}"
  no_boundaries: "它的各层不会传递样本的边界"
  leaks: "打包后的样本会相互看到"
  uses: "它使用 {feature} 的方式是快速路径无法复现的"
  own_layers: "快速层不适用于此模型（{reason}），因此使用模型自带的层。这会占用更多内存，但不改变结果。"
  own_head: "分块输出头不适用于此模型（{reason}），因此使用完整的 logits。这会占用更多内存，但不改变结果。"
  padded: "此模型无法打包（{reason}），因此使用填充批次。速度较慢，但不改变结果。"
  alone: "此模型同一批次中的样本会相互影响（{reason}），因此逐个运行。速度较慢，但不改变结果。"
  packed_refused: "layout packed 在此模型上会得到错误结果：{reason}。请把 layout 设为 auto。"
  padded_refused: "layout padded 在此模型上会得到错误结果：{reason}。请把 layout 设为 auto。"
  overflows: "此模型在 {compute_type} 下会溢出，因此改用更高的精度。"
  not_finite: "此模型在 {compute_type} 下的输出不是有限值。请选择更高精度的 compute_type；若已是 fp32，说明权重已损坏。"

training:
  adapter_continued: "从 {name} 继续训练，沿用它自己的作用层、丢弃率、秩（{rank}）和 alpha（{alpha}），而不是 LoRA 设置。"
  step_skipped: "第 {step} 步的损失或梯度不是有限值，已跳过。"
  not_finite: "第 {step} 步的损失或梯度不是有限值，因此没有保存模型。请调低 learning_rate，或把 compute_type 设为 bf16 或 fp32。"
  diverged: "留出集损失为 {loss}，模型已发散。请调低 learning_rate 后重新训练。"
  smaller_passes: "第 {step} 步内存不足，已减少每个微批次的内存用量。这不改变结果。"
  out_of_memory: "设备内存不足。请将 offload 设为 activations、gradient_checkpointing 设为 auto 后继续，或换用更大的设备；也可以用更小的 cutoff_len、LoRA 或更小的模型重新训练。"
  resume_with_less: "第 {step} 步设备内存不足。继续运行即可用更少的内存重做该步。"
  loading_out_of_memory: "加载和检查模型时设备内存不足。请释放设备后继续，或将 offload 设为 weights 后继续；也可以用 quantization_bit 4 或更小的模型重新训练。"
  optimizer_out_of_memory: "优化器所需的设备内存不足，缩小微批次也无法解决。请将 offload 设为 optimizer，或在更多设备上使用 backend fsdp2 后继续。"
  answers_out_of_memory: "生成验证回答时设备内存不足。请降低 per_device_eval_batch_size 或 max_new_tokens，或关闭 predict_with_generate 后继续。"
  scoring_out_of_memory: "最后一步之后设备内存不足，该步的检查点已保留。请在空闲或更大的设备上继续，或将 devices 设为 cpu，以发布并评估模型。"
  stopped_early: "训练在第 {step} 步提前结束：验证损失自第 {best} 步以来没有下降。"
  out_of_patience: "{name} 在连续 {count} 次验证损失未下降后，已于第 {step} 步提前停止，增加步数也不会再训练。如要继续，请将 early_stopping_steps 调到 {count} 以上或清空它。"
  step_repeated: "第 {step} 步内存不足，将以更少的内存重做该步，之后的步也是如此。这不改变结果。"

checkpoint:
  resumed: "已从 {name} 恢复。"
  spaced_out: "保存一个检查点需要 {seconds} 秒，因此自动检查点将间隔约 {minutes} 分钟。如需更频繁地保存，请设置 save_minutes。"
  changed: "从第 {step} 步起，{key} 为 {new}（原为 {old}）。"
  damaged: "{name} 已损坏，已改名为 {aside}。任务将从上一个检查点或从头继续。"
  result_damaged: "保存结果的 {name} 缺失或已损坏。请关闭 load_best_model_at_end 后恢复，或重新训练。"
  data_changed: "数据集 {names} 的 token 与此任务训练时的不同：数据、分词器或模板已改变。请还原它们，或用这些权重开始新任务。"
  past_the_end: "任务已到第 {step} 步，超过了 max_steps 或 num_train_epochs 现在给出的 {total} 步。请调高它。"
  best_kept: "结果取自第 {step} 步的模型，其验证损失最低。"
  reloads_otherwise: "{name} 中模型的输出与训练所得模型不同（平均差异 {difference}），因此未作为结果发布。检查点已保留。请检查基座模型是否有改动。"
  only_model: "由于开启了 save_only_model，{name} 只保存了模型，无法从它继续训练。请用它的权重开始新的运行。"
  tokens_corrected: "此运行开始时的词元已不再存储，而其文件现在得到的词元不同：本版本读取和渲染某些行的方式有所改变。从第 {step} 步起，将使用修正后的词元训练。"


run:
  unknown: "没有名为 {name} 的任务。可用 tuneboard runs 查看列表。"
  ambiguous: "有多个任务名为 {name}。请指定其中一个文件夹：{paths}。"
  bad_name: "{name} 不能用作名称。请不要包含斜杠和 < > : \" | ? *，也不要以点开头或结尾。"
  name_taken: "名称 {name} 已被占用，请换一个。"
  is_active: "任务 {name} 仍在排队或运行。请先停止或中止它。"
  already_finished: "任务 {name} 已完成。如需继续训练，请用更大的 max_steps 或 num_train_epochs 恢复它。"
  cannot_change: "恢复任务时不能修改 {keys}。请保持原值，或用这些权重开始新任务。"
  cannot_create: "无法创建 output_dir {path}：{reason}。请换一个。"
  folder_in_use: "{path} 不是空的。请换一个 output_dir、恢复其中的任务，或开启 overwrite_output_dir。"
  would_overwrite_input: "output_dir 中包含 {key} 指向的内容，任务会破坏它。请换一个 output_dir。"
  outside_saves: "{path} 在 saves/ 之外，页面不会在那里写入或删除。请使用普通名称，或改用命令行。"
  disk_full: "{path} 所在的磁盘已满。最近的检查点是完整的：请释放空间后恢复。"
  killed: "训练进程被 {signal} 终止。如果不是人为操作，很可能是系统内存不足。可以恢复任务。"
  crashed: "任务失败：{reason}。详情见 running_log.txt。"
  unknown_kind: "运行 {name} 的任务类型是 {kind}，此版本的 Tuneboard 不认识它，不会启动。"
  in_use: "{name} 的权重正被 {others} 使用。请等待其结束，或将其停止。"
  has_dependents: "未删除 {name}，因为以下运行位于其中或加载其权重：{others}。请再次请求删除并确认。"
  resume_refused: "运行未能继续，保持原样。{reason}"
  old_data_version: "data_version {version} 仅用于以它开始的运行，因为它可能会训练本应留出的行。请删除该设置。"

sweep:
  malformed: "参数扫描需要为每项设置给出一个取值列表，例如 {{learning_rate: [1e-4, 3e-4], lora_rank: [8, 16]}}。"
  output_dir: "不能扫描 output_dir。各任务会在同一名称后依次编号。"
  too_large: "此扫描有 {size} 个任务，上限是 {limit}。请缩短列表。"

status:
  queued: "排队中"
  running: "运行中"
  finished: "已完成"
  stopped: "已停止"
  aborted: "已中止"
  failed: "失败"
  interrupted: "意外中断"

phase:
  starting: "正在启动"
  reading: "正在读取数据"
  loading: "正在加载并检查模型"
  sampling: "正在采样生成结果"
  training: "正在训练"
  validating: "正在验证"
  predicting: "正在回答各行"
  serving: "服务中"
  saving: "正在保存"
  scoring: "正在为微调前后的模型评分"
  downloading: "正在下载模型（MB）"
  reference: "正在读取参考模型"
  asking: "正在询问已部署的模型"
  judging: "正在询问评审模型"
  benchmarks: "正在运行基准测试"
  trials: "正在试验学习率"
  synthesizing: "教师模型正在编写"
  comparing: "正在比较各行"
  suggesting: "正在给出建议答案"

metric:
  exact_match: "完全匹配"
  bleu: "BLEU"
  rouge_l: "ROUGE-L"
  loss: "损失"
  perplexity: "困惑度"
  accuracy: "准确率"
  macro_f1: "宏平均 F1"
  choice_accuracy: "选择题"
  json_valid: "JSON 合法率"
  field_accuracy: "JSON 字段"
  token_f1: "词级 F1"
  chrf: "chrF"
  rouge_1: "ROUGE-1"
  rouge_2: "ROUGE-2"
  token_accuracy: "词元准确率"
  pair_accuracy: "偏好对准确率"
  reward: "奖励"
  likelihood_accuracy: "选中回答概率更高"
  feedback_accuracy: "反馈准确率"
  reward_margin: "奖励差距"
  reward_chosen: "好回答的奖励"
  reward_rejected: "差回答的奖励"
  tool_call_accuracy: "工具调用正确率"
  tool_name_accuracy: "工具名称正确率"
  false_call_rate: "误调用"
  judge_win_rate: "评审胜率"
  same_answers: "与运行结果相同的回答"

scores:
  title: "{rows} 行留出数据上的评分"
  metric: "指标"
  base: "微调前"
  tuned: "微调后"
  prompt: "提示"
  label: "参考回答"
  none: "没有留出任何行，因此没有评分。可点击“评估”给其他行评分，或下次设置 val_size。"
  cut_off: "被截断，未评分"

command:
  webui: "启动面板。"
  demo: "训练内置示例并评分。"
  train: "训练模型。"
  check: "报告将要训练的内容，但不训练。"
  reward: "在少量提示上试用 grpo 或 ppo 训练的奖励，不进行训练"
  eval: "对比任务与其基座模型的评分，或为任意模型评分。"
  predict: "用任务的模型回答文件中的每一行。"
  chat: "在终端中与任务的模型对话。"
  serve: "以 OpenAI 风格的 API 提供任务的模型。"
  export: "导出并验证可部署的模型。"
  config: "输出解析后的设置。"
  runs: "列出任务。"
  stop: "在下一步保存检查点后结束任务。"
  abort: "立即结束任务的所有进程。"
  resume: "从最新的完整检查点继续。"
  doctor: "报告本机能运行什么。"
  reshard: "更改检查点的格式或模型并行规模。"
  synthesize: "让教师模型根据文档或提示词编写数据集。"
  review: "按答案出错的可能性为一次运行的数据行排序。"
  expand: "为模型加入 LLaMA Pro 的新块。"

option:
  run: "任务的名称或文件夹。"
  json: "只输出 JSON。"
  detach: "把任务加入队列，输出其文件夹后返回。"
  sweep: "为每种组合排一个任务，例如 '{{learning_rate: [1e-4, 3e-4]}}'。"
  host: "监听地址。非本机地址需要在 TUNEBOARD_AUTH 中设置登录信息。"
  port: "端口。不指定则从 7860 起选第一个空闲端口。"
  no-browser: "不打开浏览器。"
  dump: "将每个保留的样本及其 token 编号和标签写入此 JSONL 文件。"
  example: "要显示的样本编号。默认为第一个。"
  prompts: "为多少个提示采样生成结果"
  eval_run: "运行的名称或文件夹、检查点或模型。"
  against: "对比对象：另一个运行、检查点或模型，或 none。默认为该运行的基座模型。"
  forgetting_dataset: "与训练数据不同的第二个数据集，用来查看遗忘了什么。"
  eval_temperature: "大于 0 时按此温度采样回答。默认使用贪心解码。"
  verify: "同时在每个后端上训练一个微型模型，并与普通训练循环比对。"
  trained: "任务的名称或文件夹。也可改用配置文件或 model_name_or_path=... 指定任意模型。"
  eval_top_p: "配合 --temperature，只在概率最高、累计达到此比例的 token 中采样。"
  training_rows: "对模型训练过的行评分，而不是未见过的行。"
  report: "同时将输出写入此文件，去除机密、文件夹和名称，便于提交问题报告"
  task: "labels、tools、json、math、choice、short 或 open。未指定时根据数据识别。"
  require: "若分数不满足该条件（如 'accuracy>=0.9'），则以状态 3 退出。可重复使用。"
  judge_model: "用于比较基础模型与微调模型回答的运行、模型或端点 URL。密钥取自 OPENAI_API_KEY。"
  judge_rubric: "评判回答好坏的标准，可为文本或文件。"
  endpoint: "评估该基础 URL 上已部署的模型，并判断其回答是否与运行一致。密钥取自 TUNEBOARD_API_KEY。"
  benchmarks: "运行 lm-evaluation-harness 的这些任务以代替数据行：名称或任务文件，以逗号分隔。"
  benchmark_limit: "每个任务仅使用前 N 个样本。"

cli:
  help: "用法：tuneboard [命令] ...\n\n{commands}\n\n不带命令时启动面板。在命令后加 --help 可查看其选项。"
  settings_help: "设置，格式为 [CONFIG.yaml] [--key value | key=value]...：\n{settings}"
  unknown_command: "没有名为 {name} 的命令。可用的命令：{commands}。"
  usage: "{reason}。请查看 {command} --help。"
  figures: "损失 {loss:.4f}，{speed:,.0f} token/秒，剩余 {left}"
  stopping: "将在下一步保存检查点并停止。再按一次 Ctrl-C 可立即中止。"
  ended:
    finished: "已完成：{path}"
    stopped: "已停止：{path}。可用 tuneboard resume 继续。"
    aborted: "已中止：{path}"
    failed: "失败：{path}"
    interrupted: "意外中断：{path}。可用 tuneboard resume 继续。"

server:
  needs_login: "在 {host} 上提供服务会让他人能在本机运行代码。请先把 TUNEBOARD_AUTH 设为 user:password，或去掉 --host。"
  bad_login: "TUNEBOARD_AUTH 的格式必须是 user:password。"
  cannot_listen: "面板无法监听 {host} 的 {port} 端口。请换一个 --port 或 --host。"
  ready: "Tuneboard 地址：{url}（Ctrl-C 关闭面板，任务不受影响）"

page:
  language: "语言"
  train_tab: "训练"
  runs_tab: "任务"
  start: "开始"
  file_error: "无法读写文件：{reason}"
  previous: "上一个"
  next: "下一个"
  cancel: "取消"
  rename: "重命名"
  delete: "删除"
  confirm_delete: "永久删除"
  new_name: "新名称"
  datasets_tab: "数据"
  models_tab: "模型"
  back: "返回"
  close: "关闭"
  copy: "复制"
  range: "第 {first}–{last} 项，共 {total} 项"
  checkpoint: "检查点"
  sees_images: "支持图像"
  offline: "面板没有响应。运行不受影响，面板恢复后本页会继续。"
  upload_failed: "{name} 未能上传。上传上限为 {limit} MB；更大的文件请输入其路径。"
  upload_gone: "上传的文件已不存在。请重新上传。"
  crashed: "页面自身出错：{reason}。详情见运行面板的终端。"

form:
  model_folder: "此模型的本地文件夹"
  model_folder_help: "代替在线仓库使用，并为此模型记住。"
  config_name: "将表单保存为"
  save: "保存"
  load: "载入"
  no_config_name: "请先输入配置的名称。"
  saved: "已保存 {path}。"
  loaded: "已载入 {path}。"
  bad_config: "未能载入 {path}。{reason}"
  command: "命令"
  bash: "bash"
  powershell: "PowerShell"
  deepspeed_config: "DeepSpeed 配置"
  node_commands: "在每台机器上"
  sbatch: "Slurm 脚本"
  configs: "已保存的配置"
  goal: "目标"
  quoted: "“{label}”"
  add_dataset: "再加一个"
  continues: "将在 {base} 之上继续训练这个适配器。"
  sweep_hint: "要尝试多个值，请用竖线分隔，如 1e-4 | 3e-4。每种组合都是一次运行。"
  several: "多个值…"
  try_both: "两种都试"
  start_sweep: "开始 {count} 次运行"
  unclear_comma: "{key} 不能是 {value}。单个数字请用小数点且不加分隔符，多个值之间请用竖线。"
  only_with: "在当前的“{label}”下不起作用。"
  reset_to: "重置为 {value}"
  reset_field: "重置{label}"
  find: "查找设置"
  none_found: "没有这样的设置。请试试它的键名或标签中的一个词。"
  more: "更多"
  all_settings: "更多设置"
  changed: "已更改（{count}）"
  changed_help: "这些设置与针对当前目标、数据和方法的预设不同。"
  none_changed: "所有设置都与预设相同。"
  reset_all: "重置这些"
  start_over: "清空表单"
  no_command: "表单没有错误后才会显示命令。"
  no_configs: "还没有保存的配置。配置是 llamaboard_config/ 中的文件，LlamaBoard 的配置也能加载。"
  config_exists: "{path} 已存在。请换个名称，或替换它。"
  sweep_not_saved: "一个配置只对应一次运行，而 {key} 有多个值。请只留一个，或复制命令。"
  details: "{count} 个键被转换或忽略"
  remote_code_off: "这些设置要求运行模型自带的代码。在你于模型详情中勾选 trust_remote_code 之前，它保持关闭。"
  free_memory: "{name}，空闲 {free}"
  is_needed: "{key} 需要填写。"

library:
  not_data: "{name} 不是数据文件。可读取以下扩展名（其后也可带 .gz）：{suffixes}。"
  is_info: "{name} 是数据集清单，而不是数据集。请手动把它复制到数据文件夹。"
  sheet: "工作表"
  subset: "子集"
  split: "划分"
  more_columns: "更多列"
  role:
    prompt: "提示"
    response: "回答"
    query: "附加到提示"
    system: "系统提示"
    messages: "完整对话"
    history: "历史轮次"
    tools: "工具"
    chosen: "选中的回答"
    rejected: "被拒的回答"
    kto_tag: "赞或踩"
    images: "图像"
    videos: "视频"
    audios: "音频"
    choices: "选项"
    reasoning: "推理过程"
    tool_calls: "工具调用"
  upload: "上传"
  choose_columns: "无法确定 {file} 各列的用途。{cause}请选择提示列和回答列。"
  upload_file: "上传文件"
  named: "Hub 数据集或路径"
  add: "添加"
  not_a_name: "“{name}”既不是形如 owner/name 的 Hub 数据集，也不是存在的文件或文件夹。"
  built_in: "内置"
  on_hub: "Hub"
  empty_title: "添加你的数据"
  empty: "可上传 JSON、JSONL、CSV、TSV、xlsx、Parquet、Arrow 或文本（可 gzip 压缩），最大 {limit} MB。也可以按路径添加更大的文件、按名称添加 Hub 数据集，或从列表中打开一个。"
  saved: "已保存为 {path}。"
  name_clash: "库中已有另一个名为 {name} 的文件。替换后，名称和列映射保持不变。"
  replace_it: "替换"
  keep_both: "两个都保留"
  replace: "替换文件"
  replaced: "{name} 已换成新文件。旧文件保留为 {path}，已停止的运行需要它才能继续。"
  other_format: "{name} 不是 {suffix} 文件，不能用来替换。请把它作为新数据集上传。"
  not_own_file: "{name} 不是工作区 data 文件夹中的独立文件，因此页面不会改动它。"
  in_use: "{runs} 正在读取 {name}。请等它结束，或先停止它。"
  bad_name: "“{name}”不能作为数据集名称。请使用不超过 100 个字母、数字、空格、点、连字符和圆括号。"
  name_taken: "名称 {name} 已被占用。请换一个。"
  delete_file: "删除 {path}？此操作无法撤销。"
  delete_entry: "从库中移除 {name} 及其列映射？不会删除任何文件。"
  delete_users: "这些运行读取它，没有它可能无法继续或评分：{runs}。"
  deleted: "已删除 {name}。"
  train_on: "用它训练"
  train_also: "加入表单的数据"
  columns: "列"
  rows: "文件中的原始行"
  automatic: "自动"

check:
  again: "重新检查"
  starting: "正在加载分词器……"
  reading: "正在读取并分词：{rows} 行……"
  number: "样本编号"
  title: "预检"
  ready_title: "可以开始训练"
  warned_title: "可以开始，但有 {count} 条警告"
  blocked_title: "尚未就绪"
  checking_title: "正在检查…"
  sample_title: "前几行可以训练"
  summary: "在 {device} 上训练 {steps} 步，内存：{memory}。"
  naming: "按 Enter 检查这个名称。"
  sample: "这是前 {count} 行的样本。正在读取整个数据集：已读 {rows} 行。"
  first_of_sweep: "这是本组扫描中的第一次运行。"
  example: "模型看到的样子"
  row: "{file} 第 {row} 行"
  line: "文件行号 {line}"
  see_field: "请看“{label}”处的提示。"
  show_field: "显示该字段"
  open_dataset: "打开 {name}"
  unmapped: "无法确定 {file} 中哪一列是提示、哪一列是回答。"
  map_dataset: "选择 {name} 的列"
  unchecked_title: "未能检查"
  only_sample: "这是前 {count} 行的样本。运行时会读取全部。"
  whole: "检查所有行"

models:
  chat: "对话"
  evaluate: "评估"
  export: "导出"
  model: "运行、检查点或模型"
  placeholder: "选择一个，或输入名称"
  use: "用它做什么"
  reshard: "重新分片"
  empty: "请先训练一个模型，或在左侧任选一个模型。"
  predict: "预测"
  serve: "部署服务"
  predict_title: "回答文件中的每一行"
  predict_rows: "要回答的行"
  predict_format: "结果格式"
  same_format: "与输入相同"
  labels: "标签"
  json_schema: "JSON Schema"
  predictions: "已有的预测"
  predict_empty: "上传文件并点击“预测”。返回的文件保留所有原有列，并附上每行的预测和置信度。"
  predict_empty_title: "还没有预测"
  first_rows: "前几行"
  download_prediction: "下载 {name}"
  serve_title: "以 OpenAI API 提供模型服务"
  serve_help: "面板关闭后服务器仍会运行。它会占用设备，该设备上的运行要等你停止它之后才开始。"
  port: "端口"
  start_server: "启动服务器"
  stop_server: "停止服务器"
  serving: "服务中"
  serve_empty_title: "没有运行中的服务器"
  serve_empty: "启动后，这里会显示它的地址和调用代码。"
  expand: "扩展"

goal:
  sft: "像我的示例那样回答"
  pt: "从纯文本学习"
  dpo: "偏好更好的回答"
  kto: "从赞和踩中学习"
  rm: "给回答打分"
  grpo: "按奖励改进"
  ppo: "迎合奖励模型"
  distill: "向教师模型学习"

answers:
  show: "显示"
  improved: "变好"
  regressed: "变差"
  forgetting: "遗忘数据集"
  download: "下载 CSV"
  none: "没有这类回答。"
  title: "回答"
  all: "全部"
  right: "正确"
  wrong: "错误"
  find: "搜索回答"
  reasons: "评判理由"
  wrote: "自由生成时的回答：{text}"
  classes: "按类别"
  all_scores: "显示全部评分"
  fewer_scores: "只显示主要评分"

compare:
  waiting: "全部结束后才会指出最佳运行。尚未结束：{count}。"
  no_scores: "有评分的运行不足两个，无法指出最佳。"
  not_comparable: "这些运行不是在同一批未见过的行上按同一指标评分的，因此无法据此判断哪个最好。"
  evaluate: "在相同的行上给两个评分"
  best: "{best} 最好：在 {rows} 行未见过的数据上{metric}为 {score}，明显优于 {rival} 的 {rival_score}。"
  no_clear_difference: "没有明显差异：{best} 的{metric}为 {score}，{rival} 为 {rival_score}，{rows} 行数据不足以区分。"

rollouts:
  try: "试一下奖励"
  trial: "奖励试验"
  choose: "请至少选择一种奖励。"
  own_reward: "把 Python 文件放进工作区的 rewards/ 文件夹后，你自己的函数就会列在这里。"
  no_trial: "试一下奖励，即可在训练前查看几个提示的补全及其各项奖励。"
  tried_at: "这次试验用的是 {time} 时的表单。"
  title: "第 {step} 步的采样"
  completion: "补全"
  own_answer: "该行自带的答案"
  best: "最好"
  worst: "最差"
  newest: "最新"
  no_signal: "无信号"
  all: "全部 {count} 个"
  each_reward: "各项奖励"
  validation_reward: "留出提示上的奖励"

documents:
  skipped: "已跳过 {file}。{reason}"
  scanned: "它是扫描件，没有可读取的文本。请先进行 OCR。"
  scanned_pages: "{file}：以下页面是没有可读文本的图片，已跳过：{pages}。如需使用，请对文件进行 OCR。"
  encrypted: "它已加密。请另存一份不带密码的副本。"
  locked_word: "它已加密，或是 Word 的旧格式。请另存为不带密码的 .docx。"
  broken: "它已损坏（{reason}）。请重新保存或导出。"
  empty: "它没有文本。"
  other_format: "不支持它的格式。请另存为 PDF 或 .docx。"
  undecodable: "第 {line} 行不是 {encoding} 编码的文本。请将文件另存为 UTF-8。"
  none: "文件夹 {path} 中没有文档。可读取的扩展名：{suffixes}。"
  only_text: "{name} 中是文档，而此阶段需要提示词。请设置 stage: pt，或用 tuneboard synthesize 从文档生成问答。"
  others_unread: "{name}：以下文件不是文档，未读取：{files}。"
  beside_data: "{name}：文件夹中还有数据文件，因此未读取以下文档：{files}。如需用它们训练，请移到单独的文件夹。"
  missing: "没有名为 {name} 的文件、文件夹或数据集。"
  not_a_document: "{name} 不是文档。可读取的扩展名：{suffixes}。提示词文件请通过 dataset 指定。"

synthesis:
  no_input: "请指定用于出题的文档（documents），或要回答的提示词数据集（dataset）。"
  no_teacher: "请将 teacher_model 设为一次运行、一个模型或 OpenAI 风格端点的基础 URL。"
  no_tokens: "length 奖励需要统计 token，而端点不提供 token。请使用 max_new_tokens 或自己的函数。"
  documents_leave: "文档的文本将离开本机，发送到 {host}。"
  prompts_leave: "提示词将离开本机，发送到 {host}。"
  go_on: "继续吗？[y/N]"
  forecast: "整个任务有 {total} 个段落或提示词，预计得到约 {rows} 行。教师模型将读取约 {read} 个 token，写出约 {written} 个。"
  counted: "{reason}：{count}"
  both: "{first}；{second}"
  done: "已将 {rows} 行模型编写的数据写入 {path}，另有 {held_out} 行留出数据在其旁边。已剔除：{set_aside}。"
  ready: "{path} 已就绪：{rows} 行模型编写的训练数据，{held_out} 行留出数据。"
  previewed: "以上是预览。要编写其余部分，请运行：tuneboard resume {name}"
  unfinished: "已在 {total} 个段落或提示词中的第 {done} 个之后结束，已写的行会保留。要继续，请运行：tuneboard resume {name}"
  no_rows: "教师模型没有写出可用的行（{set_aside}）。它的回复在 {path} 中。请尝试更强的教师模型。"
  nothing_to_ask: "{name} 中没有可交给教师模型的内容（{set_aside}）。"
  output_in_use: "任务 {name} 正在以其他设置写入 {path}。请等待、停止它，或选择其他输出。"
  files_not_asked: "{name}：以下验证和测试文件不会被回答：{files}。"
  out_of_memory: "设备内存不足。请在空闲或更大的设备上恢复，或选择更小的教师模型。已写的行会保留。"
  start_here: "从文档生成"
  title: "让教师模型编写数据集"
  written_by: "由模型 {teacher} 编写"
  upload_files: "上传文件"
  upload_folder: "上传文件夹"
  found: "找到的文档：{count}"
  show_rows: "先看五行"
  write_all: "编写所有行"
  change: "修改设置"
  earlier: "之前的任务"
  asked: "已提问"
  question: "问题"
  answer: "回答"
  place: "来源"
  reason: "原因"
  set_aside: "已剔除：{set_aside}"
  all_set_aside: "全部内容在任务文件夹的 set_aside.jsonl 中。"
  row: "{place}\n  问：{question}\n  答：{answer}"

synthesis_kind:
  documents: "编写问答"
  prompts: "回答提示词文件"

set_aside:
  duplicate: "重复"
  unsupported: "段落中没有依据"
  needs_passage: "提到了段落本身"
  unreadable: "无法解析的回复"
  cut_off: "在 max_new_tokens 处被截断"
  no_answer: "被教师模型拒绝或过长"
  wrong: "没有正确的回答"
  low_reward: "低于 min_reward"
  unscored: "没有适用的奖励"
  skipped_file: "跳过的文件"
  no_substance: "标题和目录"
  repeated: "重复的段落或提示词"
  bad_row: "输入中的坏行"

synthesis_label:
  documents: "文档"
  questions_per_passage: "每段的问题数"
  passage_tokens: "段落长度"
  include_passage: "将段落放入提示词"
  instructions: "附加说明"
  min_reward: "最低奖励"

synthesis_option:
  agree: "开始整个任务前不再询问。"
  teacher_model: "一次运行、一个模型，或 OpenAI 风格端点的基础 URL；若端点有多个模型，请在其后加 #MODEL。"
  documents: "本机上的文件夹或文件：PDF、Word、Markdown、HTML 或文本。"
  dataset: "要回答的提示词，可用训练支持的任何格式。"
  output: "要写入的 .jsonl 或 .json 文件，默认位于数据文件夹。"
  overwrite_output: "若该文件存在则替换。"
  preview: "显示五行和预计 token 数后停止。"
  questions_per_passage: "要求编写的问题数，默认为 3。"
  passage_tokens: "每段大约的最大 token 数，默认为 400。"
  include_passage: "训练根据给定段落作答的模型，如检索场景。"
  instructions: "给教师模型的其他说明，例如提问者是谁、用什么语气回答。"
  num_generations: "从这么多个回答中保留最好的。有奖励时默认为 4，否则为 1。"
  min_reward: "若最佳回答的奖励低于此值，则剔除该提示词。"
  reward_funcs: "用于选出最佳回答的奖励：内置名称或 FILE.py:FUNCTION。"
  temperature: "文档默认为 0.3，提示词默认为 0.7。"
  top_p: "从累计概率达到此比例的最可能 token 中采样，默认为 1。"
  max_new_tokens: "回复的最大长度。默认为 1024，会推理的教师模型为 8192。"
  val_size: "留出行的比例或数量，按整段划分，默认为 0.1。"
  max_samples: "只处理前这么多个段落或提示词。"

rate:
  by_trials: "学习率为 {rate}。它从规则给出的 {rule} 出发，由训练行上的 {count} 次试验（每次 {steps} 步）选出。"
  by_rule: "学习率为 {rate}，仅由针对此方法、模型和批大小的规则决定。{reason}"
  kept: "学习率保持为检查点中的 {rate}，因为 auto 只在运行的第一步之前选择学习率。"
  online: "自行采样样本的阶段不做试验。"
  short_run: "对于少于 200 步的运行，试验会增加过多时间。"
  few_rows: "试验需要足够的训练行，使每轮至少有 7 步。"
  hidden_state: "FP8、BatchNorm 或动态 RoPE 会记住先前的批次，因此试验无法撤销。"
  no_disk: "试验需要在 llamaboard_cache 中保存一份受训权重的副本，但无法写入。请检查磁盘剩余空间。"
  before_trials: "{summary} 它们由 auto 的起始值 {rate} 得出。在 200 步及以上的运行中，试验可能会改变它。"
  trials: "试验"
  trial_rate: "试验的学习率"
  diverged: "发散"

speed:
  share: "训练步骤达到了此设备矩阵乘法速率的 {share}。"
  none_missed: "本次运行使用了此设备的所有快速路径。"
  missed: "未使用{path}：{reason}。"
  setting: "设置 {key} 排除了它"
  unsuited: "模型含有 dropout，或未通过一致性检查"
  no_bf16: "此设备没有本次运行可用的 16 位运算"
  overflows: "模型在 16 位下溢出"
  other_adapter: "适配器的某些层不是普通 LoRA"
  memory: "内存不足"
  one_worker: "需要单个进程、2/4/6/8 个线程、自动微批大小，以及文本模型上不带 dropout 的普通 LoRA"
  no_flash: "需要 16 位精度和 Ampere 或更新的显卡"
  no_fla: "需要安装名为 fla 的可选组件"
  too_short: "运行太短，无法抵消编译所需的时间"
  as_before: "运行开始时未使用它们"
  no_faster: "它们在此设备上并不更快"
  compiler_failed: "编译失败（{reason}）"
  compiled_differs: "编译后的 {name} 给出了不同的结果"
  compile_refused: "compile_kernels 为 true，但{reason}。请设为 auto。"

fast_path:
  half_precision: "16 位运算"
  packing: "序列打包"
  shared_prefixes: "共享前缀"
  chunked_head: "分块输出层"
  fused_layers: "融合层"
  fused_lora: "融合 LoRA"
  saved_activations: "保留全部激活值（部分被重复计算）"
  cpu_workers: "两个 CPU 工作线程"
  flash_attention: "Flash Attention"
  delta_rule_kernel: "delta rule 内核"
  compiled_kernels: "编译内核"

review:
  near_duplicates: "有 {count} 个训练行与其他行几乎相同。例如 {file} 第 {row} 行与 {first_file} 第 {first_row} 行相似。它们会被多次计入，若非有意，请删除。"
  conflicts: "有 {count} 行对相同的提示给出了相互矛盾的答案。例如 {file} 第 {row} 行与 {first_file} 第 {first_row} 行不一致。除非多个答案都正确，否则请更正。"
  near_leaks: "有 {count} 个留出行与某个训练行几乎相同，得分可能偏高。例如 {file} 第 {row} 行与 {first_file} 第 {first_row} 行相似。请在每对中删除一行。"
  found: "{rows} 行中有 {count} 行看起来有误。"
  clean: "{rows} 行中没有看起来有误的行。"
  no_losses: "此运行没有记录各行的损失，因此模型已记住的错误答案更难发现。"
  no_model: "本次审查未使用训练后的模型。{reason}"
  out_of_memory: "单个设备的内存放不下它。"
  other_stage: "只有在 sft 中，模型的损失才能显示错误答案。此 {stage} 运行的各行只做了相互比较。"
  data_changed: "{names} 的内容已不是此运行读取的那些行。请恢复数据，或用现有数据训练后审查新的运行。"
  not_a_training_run: "{name} 不是 Tuneboard 的训练运行，因此没有可审查的行。"
  ended: "审查在完成前被终止。请重新开始。"
  nothing_to_save: "请先更正或删除至少一行。"
  all_dropped: "某个数据集将不剩任何训练行。请保留一些。"
  cannot_write_row: "{file} 第 {row} 行在新文件中会被读成别的内容，因此没有保存。请删除该行，或在你自己的文件中更正。"
  saved: "已保存，更正 {fixed} 行，删除 {dropped} 行：{names}。原始数据未改动。"
  unreadable: "原始数据中有 {count} 行无法读取，未包含在新版本中。"
  empty_fix: "请输入正确答案，或删除该行。"
  place: "{file} 第 {row} 行"
  prompt: "提示"
  answer: "答案"
  suggestion: "建议"
  score: "分数"
  row: "行"
  decision: "决定"
  more: "--json 会列出所有行。要更正或删除行，请在面板中打开该运行并点击“审查数据行”。"
  title: "审查数据行"
  about: "审查会按答案出错的可能性为此运行的各行排序，并用模型把它们过一遍。"
  start: "开始审查"
  all: "全部"
  none_here: "没有此类的行。"
  keep: "保留"
  fix: "更正"
  drop: "删除"
  edit: "使用此答案"
  reason_gain: "在模型看来，此答案接在别的行的提示之后与接在自己的提示之后可能性相当。"
  undo: "撤销"
  right_answer: "正确答案"
  edit_help: "Enter 保存，Shift+Enter 换行。"
  tally: "保留 {keep}，更正 {fix}，删除 {drop}。"
  save: "另存为新版本"
  train_again: "保存并重新训练"
  held_out_changed: "你改动了留出行，因此第一次运行的得分对应的是别的答案。新运行结束后，请在此用相同的行为两者评分。"
  tag_suspect: "可疑"
  tag_conflict: "矛盾"
  tag_duplicate: "重复"
  tag_leak: "泄漏"
  tag_held_out: "留出"
  reason_none: "几乎没有迹象表明此答案有误。"
  reason_loss: "模型难以接受此答案：其损失比其他行高 {deviations} 个标准差。"
  reason_probe: "根据其他行判断，此答案与其提示不符。"
  reason_outvoted: "更多的行对相同的提示给出了别的答案，例如 {file} 第 {row} 行。"
  reason_conflict: "{file} 第 {row} 行对相同的提示给出了矛盾的答案。"
  reason_duplicate: "它与 {file} 第 {row} 行重复。"
  reason_near_duplicate: "它与 {file} 第 {row} 行几乎相同。"
  reason_leak: "它是留出行，但其提示泄漏到了训练中，因此不计入任何得分。"
  reason_near_leak: "它是留出行，却与 {file} 的训练行第 {row} 行几乎相同，属于泄漏。"
  weak: "模型和其他行都不能很好地预测这些答案，因此有误的行也可能得分很低。仍请查看排名靠前的行，或审查一次学得更充分的运行。"

expand:
  title: "为 LLaMA Pro 添加块"
  start: "添加块"
  abort: "中止"
  empty_title: "给模型留出学习的空间"
  empty: "新块在训练之前不改变任何结果，训练时原有权重可以保持冻结。"
  aborted: "扩展已中止，没有留下任何文件。"
  busy: "另一个扩展正在运行。请等待或中止它。"
  exists: "{path} 已存在，扩展从不覆盖。请选择新的文件夹。"
  adapter: "{name} 是适配器。请先用 tuneboard export 合并，再扩展导出的模型。"
  uneven: "{key} 必须能整除 {name} 的 {layers} 层。可选：{divisors}。"
  changes_model: "新块会改变 {name} 的计算结果，因此没有写入任何内容：{reason}。请尝试其他 num_expand，或改用 LoRA 训练。"
  not_identity: "第 {index} 块没有原样传递输入"
  train_it: "模型现有 {layers} 层，输出与原模型一致。要训练新块，请设置 model_name_or_path: {path}、finetuning_type: freeze、use_llama_pro: true 和 freeze_trainable_layers: {count}。"
  normalized_output: "该系列会对每个块的输出做归一化，这会放大新块最初的更新。请使用预热，并留意最初几步的损失。"
  not_expanded_so: "{key} 为 {count}，不能整除模型的 {layers} 层。使用 use_llama_pro 时，请将其设为新增块的数量。"
  no_gradient: "{key} 未包含新块的输出投影。它们全为零，因此其前面的部分都学不到东西。请加入一个，例如 o_proj 或 down_proj。"
  no_blocks: "{name} 的权重中找不到唯一的解码器块列表，因此无法扩展。"

ray:
  bad_options: "ray_init_kwargs 必须是 ray.init 关键字的映射，例如 {{address: auto}}。其中的 runtime_env 和 env_vars 也是映射。"
  secret_option: "ray_init_kwargs 中的 {name} 含有密码或密钥，它会随运行一起保存。请删除它，改在集群节点上配置。"
  secret_dropped: "ray_init_kwargs 中的机密不会被保存。工作进程改从 Tuneboard 的环境变量获取：{names}。"
  secret_not_set: "ray_init_kwargs 不保存机密 {name}。请在启动 Tuneboard 之前设置该环境变量。"
  chooses_devices: "在现有的 Ray 集群上，由 Ray 选择 GPU。请将 {key} 留空或设为 cpu。"
  stays_private: "运行自行启动的集群没有仪表板，且只监听回环地址。请从 ray_init_kwargs 中删除 {name}，或用 ray start 自行启动集群。"
  not_named: "此运行的 ray_init_kwargs 不是在本工作区给出的，它们可以安装软件包并把你的密钥发送到集群。请检查后通过 tuneboard resume 重新给出，或设置 num_processes 以不使用 Ray 继续。"
  not_connected: "Ray 无法使用位于 {address} 的集群（{reason}）。请检查 ray_init_kwargs 和 RAY_ADDRESS，并确认本机是集群的节点。使用 {{address: local}} 时，运行会自行启动集群。"
  too_few_gpus: "ray_num_workers 为 {workers}，而 Ray 集群的 GPU 只够 {count} 个。请调低它或增加节点。若不用 GPU 训练，请设置 devices: cpu。"
  too_few_cpus: "ray_num_workers 为 {workers}，而 Ray 集群的 CPU 只够 {count} 个。请调低它或增加节点。"
  no_such_node: "{key} 为 {node}，但 Ray 集群中没有该地址且能容纳工作进程的节点。请给出可用的节点，或留空。"
  not_shared: "Ray 节点 {node} 看不到或无法写入 {path}。所有节点都需要以相同路径访问共享磁盘上的工作区和运行文件夹。"
  missing_package: "Ray 节点 {node} 缺少 {names}。请为它的 Python（{python}）安装，或列入 ray_init_kwargs 的 runtime_env。"
  versions_differ: "Ray 节点 {node} 上是 {name} {version}，而 {other} 上是 {other_version}。请在所有节点上安装相同版本。"
  not_started: "Ray 无法启动工作进程（{reason}）。日志中有 Ray 的完整消息。"
  worker_lost: "Ray 丢失了节点 {node} 上 rank {rank} 的工作进程，其余进程已结束。日志中有 Ray 给出的原因。继续运行即可从最近的检查点恢复。"
  waiting: "正在等待 Ray 预留工作进程的设备。其他任务可能正在使用它们。"
  placed: "Rank {rank} 位于 Ray 节点 {node}（{id}）。"
  estimated_here: "时间和内存是按本机设备估算的，Ray 集群的设备可能不同。要估算后者，请使用 tuneboard check --gpu。"
  no_client: "{address} 是 Ray Client 的地址，Tuneboard 不使用它。请在集群的节点上运行 Tuneboard，并在 ray_init_kwargs 中使用 {{address: auto}}。"

view:
  empty_title: "还没有任务"
  empty: "在“训练”页点击“开始”试试内置示例：一个小模型学习把客服消息变成 JSON 工单，在 CPU 上只需几分钟。"
  stop: "停止并保存"
  abort: "中止"
  resume: "恢复"
  resume_elsewhere: "在其他设备上继续"
  as_before: "与之前相同"
  stopping: "将在下一步停止"
  device_borrowed: "正在等待设备：{who}"
  queue_position: "在该设备的队列中排第 {place} 位"
  step: "步数"
  loss: "损失"
  time_left: "剩余时间"
  duration: "用时"
  speed: "每秒 token 数"
  memory: "内存峰值"
  training_loss: "训练损失"
  validation_loss: "验证损失"
  lr: "学习率"
  grad_norm: "梯度范数"
  log: "日志"
  progress: "进度"
  resume_help: "填写需要更改的项，然后点击“恢复”。"
  active: "运行中和排队中"
  go_train: "设置一次运行"
  best_checkpoint: "最佳：checkpoint-{step}"
  best_step: "最佳：第 {step} 步，未保存"

runs:
  name: "任务"
  status: "状态"
  model: "模型"
  data: "数据"
  started: "提交时间"
  duration: "用时"
  best: "最佳"
  copy: "复制到表单"
  continue: "继续训练"
  download: "下载结果"
  delete_question: "要删除 {path} 及其模型、检查点和日志吗？此操作无法撤销。"
  no_weights: "任务 {name} 还没有保存任何权重。"
  no_result: "任务 {name} 还没有结果。请先等它完成。"
  copied: "表单已填入 {name} 的设置。"
  scores: "微调后的评分"
  differences: "不同的设置"
  same_settings: "这些任务的设置相同。"
  too_many: "最多可比较 {limit} 次运行。请少选一些。"
  delete_nested: "以下运行位于其中，将一并删除：{names}。"
  delete_dependents: "以下运行会加载其权重，没有它可能无法继续、评分或导出：{names}。"
  allow_code: "允许运行此模型自带的代码"
  code_allowed: "对于此运行，现在可以运行 {name} 自带的代码。"
  find: "按名称、模型、数据或状态查找运行"
  none_found: "没有匹配的运行。"
  result: "结果"
  compare: "比较 {count} 次运行"
  tick_to_compare: "勾选要比较的运行"
  continued: "表单现在会从 {name} 的权重开始一次新的运行。"
  deleted: "已删除 {name}。"
  about: "关于本次运行"
  notices: "提示"
  built_on: "基于"
  built_from: "基于本次运行"
  checkpoints: "检查点"
  settings: "设置"
  none: "还没有任务。"

reading:
  empty: "{file} 中没有数据行。请添加样本，或选择其他文件。"
  not_text: "{file} 不是文本文件，或已损坏。请将数据保存为 CSV、JSON、JSONL、xlsx 或 Parquet。如果它确实是文本，请设置 encoding。"
  other_format: "{file} 是压缩包、文档，或旧版、带密码的工作簿。请将数据保存为 CSV、JSON、JSONL、xlsx 或 Parquet。"
  needs_package: "读取 {file} 需要 {package} 包。请将数据保存为 JSONL 或 CSV，或运行：{command}"
  hub_failed: "无法从 Hub 加载数据集 {name}：{reason} 请检查名称、subset、split、folder 和网络连接。"
  hub_unreachable: "{name} 的文件尚未下载，且无法连接 Hub。请检查网络和 HF_HUB_OFFLINE。"
  no_such_split: "{name} 没有名为 {split} 的划分。现有划分：{splits}。请在“数据”页选择，或在 dataset_info.json、dataset_options 中设置 split。"
  splits_skipped: "{name}：已读取划分 {split}，未读取：{others}。"
  bad_slice: "划分 {split} 的切片写法无效。请写成 train[:1000] 或 train[10%:90%] 这样的形式。"
  several_parts: "{file} 包含多个表：{parts}。请只保留一个，或在 dataset_info.json 的条目中用 split 指定一个。"
  several_sheets: "{file} 中有多张工作表可能存放数据（括号内为行数）：{sheets}。请在面板的“数据”页或用 sheet 设置选择一张。"
  no_such_sheet: "{file} 中没有名为 {sheet} 的工作表。请把 sheet 设为以下之一：{sheets}。"
  sheets_skipped: "{file}：已读取工作表 {sheet}，跳过了：{others}。数字为行数。要读取其他工作表，请在“数据”页选择或设置 sheet。"
  unmapped: "无法确定如何读取 {file}。{cause}文件中的列为：{columns}。请在面板的“数据”页或用 columns 设置指明各列的用途，例如 {{prompt: 列名, response: 列名}}。如果这些不是列名，请添加表头。"
  mostly_bad: "{file} 的 {rows} 行中有 {bad} 行无法使用，因此拒绝读取。例如第 {row} 行：{reason}请修正文件，或检查 columns 设置。"
  misread: "{file} 因第 {row} 行而被拒绝：{reason}"
  bad_num_samples: "数据集 {name} 的 num_samples 为 {samples}。请改为大于 0 的整数，或将其删除。"
  too_few_samples: "数据集 {name} 的 num_samples 为 {samples}，但它只有 {rows} 行，且不会重复数据来补足。请调低或删除 num_samples。"
  limit:
    record: "{file} 的第 {row} 行超过 {limit} MB。请检查是否有未闭合的引号、拆分该行，或调高 max_record_mb。"
    depth: "{file} 的第 {row} 行嵌套超过 {limit} 层。请减少嵌套，或调高 max_record_depth。"
    unpacked: "{file} 解压后超过 {limit} MB。请拆分文件，或调高 max_unpacked_mb。"
  columns:
    unknown: "从列名看不出提示和回答、对话或纯文本。"
    no_pair: "条目设置了 ranking，但没有 chosen 和 rejected 列。"
    missing: "没有名为 {column} 的列。"
    several: "有多个列都可能是 {role}：{columns}。"
    one_way: "{cause}一种读法是把 columns 设为 {mapping}。"
    left_out: "回答可能依赖于 {columns}，而它会被略去。要把它加入提示，请把 columns 设为 {mapping}；要不带它训练，请设为 {without}。"
    maybe_answer: "若按原始文本训练，{columns} 不会被使用。如果它是回答，请把 columns 设为 {mapping}。要按原始文本训练，请设置 stage: pt，或把 columns 设为 {without}。"
  row:
    broken_json: "不是有效的 JSON，或已被截断（{detail}）。"
    not_an_object: "不是带有字段名的 JSON 对象。"
    repeated_key: "键 {column} 出现了不止一次。"
    other_columns: "该行的键为：{columns}。{cause}"
    extra_cells: "该行有 {found} 个单元格，而表头有 {expected} 个。请给含有分隔符的单元格加上引号。"
    cell_count: "它有 {found} 个单元格，而表格有 {expected} 列。"
    open_quote: "有引号未闭合，或单元格内的引号没有双写。"
    repeated_header: "该行与表头重复。"
    undecodable: "含有在文件编码下无法解码的字节。"
    formula_error: "{column} 是电子表格错误值 {code}。"
    not_text: "{column} 应为文本，实际是列表、对象或二进制数据。"
    cell_not_json: "{column} 应为 JSON 列表或对象，但实际不是。"
    media: "含有 {kind}，此模型在这里无法用它训练。图像和视频需要 Qwen3.5 等视觉模型，且须放在提示中。音频需要 Qwen2-Audio 等模型。"
    not_turns: "{column} 不是由角色和内容组成的对话轮次列表。"
    unknown_role: "无法识别角色 {role}。请使用 system、user、assistant 或 tool，或在 dataset_info.json 中设置 tags。"
    bad_weight: "某一轮的 {key} 是 {value}，但一轮只能整体训练或完全不训练。请使用 1 或 0、true 或 false。"
    trained_prompt: "{key} 要求训练非助手的轮次。请删除它；train_on_prompt 可以训练所有提示。"
    partly_trained: "一个回答中只有一部分被标记为训练。请给它的文本和调用相同的标记。"
    nothing_trained: "它的回答被标记为不训练。"
    unknown_part: "它含有未知类型 {kind} 的内容片段。"
    no_such_choice: "{column} 是 {value}，不对应任何选项。"
    counts_from_one: "{column} 是 {value}，看来选项从 1 开始编号，但开头的行没有体现这一点。请把答案写成字母或文本。"
    bad_history: "{column} 不是由 [提示, 回答] 组成的列表。"
    bad_tools: "有工具不是带名称的对象。"
    bad_tool_call: "有工具调用缺少名称，或其参数不是 JSON 对象。"
    bad_label: "{column} 的值为 {value}，而这里需要 true 或 false。"
    uneven_pair: "chosen 和 rejected 只能在助手的最后一轮上不同。"
    same_answers: "chosen 和 rejected 的回答相同。"
    no_answer: "对话中没有回答。"
    empty_answer: "有回答为空。"
    empty_prompt: "提示为空或缺失。"
    empty_text: "文本为空。"
    media_missing: "{folders} 中没有文件 {name}。请修正路径，或设置 media_dir。"
    media_remote: "{name} 是网址，而 Tuneboard 不会从网址获取文件。请下载后填写其路径。"
    media_malformed: "{name} 不是路径、base64 data URL 或文件的字节内容。"
    media_count: "提示中有 {marks} 个 {mark} 标记，但有 {files} 个文件。请为每个文件写一个标记。"
    media_outside: "{name} 不是此数据集自身下载的文件，而来自模型库的数据集不能指向其他文件。如果图片是另行下载的，请将 media_dir 设为其所在文件夹。"
  repair:
    both: "{first}{second}"
    quotes: "引号不符合 CSV 规则，已按原样保留。"
    joined_lines: "一个引号把直到第 {last} 行的内容连成了一条，但它们看起来是各自独立的行。如果确实如此，请删除该引号或写成两个。"
    surrogate: "不完整的字符（孤立代理项）已替换为 U+FFFD。"
    two_systems: "对话自带 system 轮次，因此未使用 system 列。"
    unanswered: "最后一个回答之后的轮次已略去。"
    untrained_end: "最后一个参与训练的回答之后的轮次已略去。"
    media_unmarked: "没有 {mark} 标记，因此文件已放在第一个提示的开头。"
  garbled: "{file} 按 {encoding} 读取后，第 {line} 行出现乱码：“{text}”。请将 encoding 设为文件本身的编码，例如 utf-8 或 gbk。如果 UTF-8 文件中混入了其他编码的行，设为 utf-8 会丢弃并列出这些行。"
  encoding_guessed: "{file} 不是 UTF-8，已按 {encoding} 读取：“{text}”。如果文字不对，请设置 encoding。"
  encoding_given: "{file} 已按 {encoding} 读取。"

unusable:
  template_refused: "对话模板拒绝了这一行（{reason}）。"
  no_answer_rendered: "去掉推理和标记为不训练的轮次后，没有可训练的回答。"
  thumbs_down: "它的回答被标记为不好。如需从中学习，请设置 stage: kto。"
  too_long: "它有 {length} 个 token，超过了 cutoff_len {cutoff}。"
  prompt_fills_cutoff: "在 cutoff_len {cutoff} 之内，它的提示没有给回答留下空间（该行有 {length} 个 token）。"
  truncated: "它的 {length} 个 token被截断到 cutoff_len {cutoff}。"
  not_a_pair: "它没有被拒的回答。此阶段需要 chosen 和 rejected 列；单个回答请设置 stage: sft，若标记了好坏则用 kto。"
  same_tokens: "对话模板把它的两个回答变成了相同的 token，因此没有可学习的偏好。"
  no_feedback: "它不是标记了好坏的单个回答。请添加取值为 true 或 false 的 kto_tag 列；偏好对请设置 stage: dpo，普通回答则用 sft。"
  not_raw_text: "它是对话，而 pt 阶段需要纯文本。请设置 stage: sft，或用 columns: {{prompt: 列名}} 指定文本所在的列。"
  part_left_out: "聊天模板会略去{part}。"
  flag_with_train_on_prompt: "其中有回答被标记为不训练，而 train_on_prompt 会训练它。请关闭 train_on_prompt。"
  oldest_turns: "已略去最早的 {count} 个轮次，仍超过 cutoff_len {cutoff} 的部分已截断。"

part:
  system: "系统提示词"
  question: "用户的一个轮次"
  text: "回答的部分文本"
  reasoning: "其推理"
  tools: "其工具列表"
  call: "一次工具调用"
  parallel_call: "同一轮次中第一个之后的工具调用"
  text_beside_call: "工具调用旁的文本"
  result: "工具的结果"

generation:
  bad_constraint: "无法强制执行该 schema 或语法：{reason}"
  bad_ids: "提示或续写为空，或含有不在模型 {vocabulary} 个词元之内的 ID。请使用该模型自己的分词器。"
  unknown_adapter: "模型没有名为 {name} 的适配器。请从以下选择：{known}。"
  not_finite: "模型的输出不是有限值。请选择更宽的 compute_type；若在 fp32 下出现，说明权重已损坏。"
  too_long: "该请求需要 {tokens} 个词元的缓存，而内存只允许 {capacity} 个。请缩短提示或回答，或释放一些内存。"
  fallback: "连续批处理不适用于该模型或提示（{reason}），因此改用 transformers 的 generate。速度较慢，但结果不变。"
  has_pictures: "它含有图像、视频或音频"

gpu:
  cpu_build: "未使用 GPU {name}，因为 torch {version} 是仅支持 CPU 的版本，训练会慢很多倍。要安装合适的版本，请关闭 Tuneboard 并运行：{command}"
  driver_too_old: "未使用 GPU {name}，因为 torch {version} 无法启动 CUDA {cuda}，很可能是驱动过旧，训练会慢很多倍。请更新驱动，或关闭 Tuneboard 并运行：{command}"
  too_old: "GPU {name} 过旧，torch {version} 不支持。请将 devices 设为 cpu，或关闭 Tuneboard 并安装较旧的 CUDA 版本：{command}"

account:
  no_rows_left: "{name} 的 {rows} 行都无法使用。{file} 第 {row} 行：{reason}请修正数据或该设置。"
  rows_dropped: "{name}：{rows} 行中有 {count} 行被丢弃。第一处是 {file} 第 {row} 行：{reason}"
  rows_truncated: "{name}：{rows} 行中有 {count} 行被截断。第一处是 {file} 第 {row} 行：{reason}"
  rows_repaired: "{name}：{rows} 行中有 {count} 行被修复。第一处是 {file} 第 {row} 行：{reason}"
  mixing_leaves_out: "按这些权重混合后，{rows} 个训练行中有 {count} 行不会被使用。将 mix_strategy 设为 interleave_over 可全部使用。"
  unused_columns: "{name}：这些列未被使用：{columns}。要使用某一列，请在 columns 中为它指定角色。"
  partly_unused_columns: "{name}：这些列只在部分行中使用，取决于各行的其他键：{columns}。"
  unused_turn_keys: "{name}：轮次中的这些键不会被读取：{columns}。"
  changed_while_read: "{name} 在读取过程中发生了变化。请等写入完成后重试。"
  template_leaves_out_prompts: "对话模板遗漏了用户的提示。请修正模板，或将 template 设为 plain。"
  one_prompt: "所有行的提示都相同，因此 val_size 无法留出任何行，也不会有分数。请在 eval_dataset 中指定其他数据。"
  held_out_is_cut: "由于 max_samples，评分只读取 {name} 的前 {count} 行。"
  files_held_out: "{name}：以下文件留作验证和评分，不参与训练：{files}。"
  files_not_trained: "{name}：以下验证和测试文件不参与训练：{files}。分数来自 eval_dataset。"
  files_unlisted: "{name}：README.md 没有把这些文件列入所选的子集和划分，因此不读取：{files}。"
  trained_left_out: "{rows} 个留出行中有 {count} 行的提示已被本次运行或其所基于的运行训练，不计入验证和分数。第一个是 {file} 的第 {row} 行。"
  none_unseen: "全部 {rows} 个留出行的提示都已被本次运行或其所基于的运行训练。训练照常进行，但没有验证、提前停止和分数。如需这些，请留出其他行。"
  stored_tokens: "此运行始于较早的版本。它将继续使用当时存储的词元，不会重新读取文件。"

stream:
  sample: "数据以流式读取，因此这里只是前 {count} 行的样本。之后被丢弃的行由运行统计并列出。"
  rows_read: "{name}：已流式读取 {rows} 行。被丢弃、截短或修复的行列在运行文件夹的 {file} 中。"
  held_out: "{name}：有 {count} 行未参与训练，因为它们是留出行，或与留出行的提示相同。"
  online: "stage: {stage} 无法流式读取提示。请关闭 streaming，并用 max_samples 只读取前若干行。"
  needs_max_steps: "数据流的长度无法预先得知，因此 streaming 需要 {key}。请将其设为训练步数。"
  no_epochs: "使用 streaming 时无法预先得知一轮的长度。请将 {key} 设为步数。"
  val_size_is_share: "使用 streaming 时 {key} 必须是行数，而 {value} 是比例。请设为 500 之类的整数，或设为 0。"
  needs_encoding: "{file} 以流式读取，但其开头不是 UTF-8。请将 encoding 设为文件本身的编码，如 cp1252。设为 utf-8 时，损坏的行会被丢弃并列出。"
  needs_download: "{name} 无法流式读取，因为其文件是 zip 压缩包，或需要 datasets 库才能转成行。请关闭 streaming。"
  slice_needs_count: "{name} 的划分 {split} 无法流式读取，因为需要先数完所有行。请给出行号，如 train[:100000]。"
  nothing_to_train: "{names} 中没有可供训练的行：每一行要么被丢弃，要么与留出行的提示相同。请留出其他行，或修正数据。"
  can_resume: "无法继续读取数据流。{reason} 已完成的步骤已保存，解决后即可恢复运行。"
  no_review: "{name} 是用数据流或已保存的词元训练的，而审查需要文件中的行。请在不使用 streaming 和 tokenized_path 的情况下用部分数据训练，再审查该运行。"
  scores_sample: "{name} 以流式读取，因此只对前 {count} 行中的训练行评分。"

tokenized:
  will_save: "运行会把词元保存到 {path}。"
  saved: "词元已保存到 {path}。之后使用此 tokenized_path 的运行会直接加载它们。"
  loaded: "词元从 {path} 加载，而不是由数据集文件生成。"
  of_llamafactory: "{path} 由 LLaMA-Factory 写入，其中没有记录设置。其词元、标签和验证行按原样使用，与 dataset、max_samples、mix_strategy、default_system、train_on_prompt 和 mask_history 无关。"
  data_changed: "{name} 在词元保存后已改变，训练使用的是已保存的词元。若要用当前内容训练，请删除 {path} 或换一个文件夹。"
  not_streamed: "streaming 对已保存的词元无效。它们按需从磁盘读取，并整体打乱。"
  not_while_streaming: "{path} 中还没有词元，而数据流无法保存。请关闭 streaming，或清空 {key}。"
  holds_run: "output_dir 位于只应存放词元的 {path} 之中。请为 {key} 指定单独的文件夹。"
  other_content: "{path} 中的内容不是已保存的词元。请将 {key} 设为新的或空的文件夹，或由 Tuneboard 或 LLaMA-Factory 写入的文件夹。"
  damaged: "{path} 中的词元已损坏或不完整。请重新复制该文件夹，或将 {key} 设为新文件夹以重新生成。"
  unwritable: "无法将词元保存到 {path}：{reason}。请将 tokenized_path 设为可写入的文件夹。"
  other_tokenizer: "{path} 中的词元是为 {model} 生成的，其{part}与本次运行不同。请将 {key} 设为新文件夹以重新生成。"
  part_tokenizer: "分词器"
  part_template: "对话模板"
  part_end: "起始或结束词元"
  part_processor: "媒体处理方式"
  other_settings: "{path} 中的词元是用 {key}: {old} 生成的，而本次运行为 {new}。请改回，或将 tokenized_path 设为新文件夹以重新生成。"
  other_stage: "{path} 中的词元适用于 {key}: {stages}。请选择它，或将 tokenized_path 设为新文件夹以重新生成。"
  no_validation: "{path} 中没有验证行，且不会另外读取 {key}。请清空 {key}，或将 tokenized_path 设为新文件夹。"
  has_media: "{path} 的第 {row} 行含有图像、视频或音频，无法用 LLaMA-Factory 的词元训练。请将 tokenized_path 设为新文件夹以重新生成。"
  too_long: "{path} 的第 {row} 行有 {length} 个词元，而上限是 {cutoff}。请将 {key} 设为生成词元时的值。"
  not_of_this_model: "{path} 中的词元不是用 {model} 的分词器和模板生成的：{sign}。请将 {key} 设为新文件夹以重新生成。"
  sign_ids: "有些词元不在其词表中"
  sign_control: "大多数行缺少其控制词元 {tokens}"
  sign_text: "它会把这些文本切分成不同的词元"
  nothing_trained: "它的词元都没有标签。"
  other_prompts: "{name}：前 {rows} 行中有 {count} 行，无法确认回答之前的词元与对话和 serve 发送的一致。它们按原样训练。若要用模型自己的格式训练，请将 tokenized_path 设为新文件夹。"

preflight:
  duplicates: "有 {count} 个训练行与其他行重复，因此会被多次计入。例如 {file} 第 {row} 行与 {first_file} 第 {first_row} 行相同。若非有意，请删除。"
  much_truncation: "{rows} 行中有 {count} 行超过 {cutoff} 个 token，将被截断或丢弃。{needed} 个 token 可容纳 95% 的行：若模型允许，请调高 cutoff_len，或缩短这些行。"
  few_steps: "本次训练只有 {steps} 步，太少，学不到多少东西。请增加数据、调高 num_train_epochs 或 max_steps，或减小每步的大小。"
  memory_remedy: "本次训练约需 {needed} 内存，而设备只有 {available}。改用 {changes} 即可容纳。"
  memory_hopeless: "本次训练约需 {needed} 内存，而设备只有 {available}。请选择更小的模型或更大的设备。"
  memory_unknown: "无法估计此模型所需的内存（{reason}）。这不影响训练。"
  dump_unwritable: "无法写入 {path}：{reason}。请为 --dump 指定其他路径。"
  dump_over_input: "{path} 是正在检查的文件之一。请为 --dump 指定其他路径。"
  no_such_example: "没有第 {number} 个样本。请在 1 到 {count} 之间选择。"
  crashed: "检查失败：{reason}。详情见 {log}。"
  ended: "检查进程没有给出结果就结束了。详情见 {log}。"

quote:
  title: "预估与实际"
  promised: "预估"
  outcome: "实际"
  against: "{name}：{outcome}，预估 {promised}"
  time: "时间"
  time_estimate: "时间（估计）"
  time_then: "更改后的时间"
  memory: "内存峰值"
  disk: "磁盘"
  download: "下载"
  disk_and_download: "约 {disk}，另需下载 {download} 的权重"
  about: "约 {amount}"
  range: "{low} 至 {high}"
  seconds: "{count} 秒"
  minutes: "{count} 分钟"
  hours: "{count} 小时"
  days: "{count} 天"
  phase_starting: "启动"
  phase_training: "训练"
  phase_validating: "验证"
  phase_scoring: "评分"
  phase_saving: "保存"
  measuring: "正在测量本机速度，需要几秒钟。"
  busy: "等到没有任务使用该设备时再测量速度。"
  disturbed: "测量速度时有其他程序在使用该设备，下次检查会重新测量。"
  not_measured: "无法测量速度（{reason}）。这不影响训练。"
  one_process_measured: "只测量了一个进程，多进程的时间由此推算。"
  longest_completions: "这里假定每个回答都有 {tokens} 个词元。回答更短则耗时更少。"
  second_models: "内存未计入 {keys}，因为无法在此将其配置读取为此类模型。它也需要空间。"
  host_memory: "卸载时每块 GPU 约占用主机 {needed} 的内存或磁盘。"
  disk_too_small: "本次运行约写入 {needed}，而磁盘只剩 {free}。请腾出空间，或用 save_total_limit 少保留一些检查点。"
  option_gpu: "为本机没有的 GPU 做预估：名称如 H100，或容量如 24GB"
  unknown_gpu: "未知的 GPU“{name}”。请给出其显存（如 24GB），或以下名称之一：{known}。"
  is_estimate: "这是根据厂商参数得出的估计，并非实测。"
  cards_help: "本次运行的 GPU 数：{count}，每个进程一块。"
  other_gpus: "其他 GPU"
  compare: "比较 GPU"
  another_gpu: "其他 GPU（名称或显存）"
  needs_report: "检查读完全部数据后会显示预估。"
  gpu: "GPU"
  fits: "能否容纳"
  fits_yes: "能"
  fits_no: "不能"
  fits_with: "如此即可容纳"
  price: "每块 GPU 每小时价格"
  cost: "费用"
  bad_price: "请输入数字，如 1.50。"
  with_change: "更改之后"
  apply: "使用 {changes}"
  applied: "表单已改为 {changes}。{effect}"
  same_learning: "这不会改变模型学到的内容。"
  changes_learning: "这会改变模型学到的内容。"
  second_model: "内存已计入 {key} 的权重 {needed}，这些权重不会被分片。"

report:
  reading: "正在读取并分词"
  rows_unit: " 行"
  rows_read: "读取行数"
  rows_kept: "保留"
  rows_dropped: "丢弃"
  rows_truncated: "截断"
  held_out_rows: "留出"
  tokens: "每轮 token 数"
  trained_tokens: "其中参与训练"
  total_steps: "步数"
  memory: "内存峰值"
  memory_of: "约 {needed}，共有 {available}"
  lengths: "各行长度（token）"
  cutoff: "截断长度 {cutoff}"
  example: "样本 {number}/{count}：{file} 第 {row} 行，{tokens} 个 token，其中 {trained} 个参与训练"
  example_held_out: "留出"
  marked_by_brackets: "参与训练的 token 位于 [[ ]] 之内。"
  marked_by_colour: "参与训练的 token 已高亮。"
  columns: "{name} 的列"
  column_trained: "参与训练"
  column_context: "上下文"
  column_unused: "未使用"
  omitted: "……另有 {count} 个 token……"
  problems: "有问题的行（{shown}/{total}）"
  problem: "{file} 第 {row} 行，{action}：{reason}"
  problem_on_line: "{file} 第 {row} 条（文件第 {line} 行），{action}：{reason}"
  on_line: "{reason}位于文件第 {line} 行：“{excerpt}”。"
  starts: "{reason}开头是：“{excerpt}”。"
  warning: "警告：{text}"
  row: "行"
  dropped: "已丢弃"
  truncated: "已截断"
  repaired: "已修复"
  difference: "差值"
  interval: "95% 区间"
  verdict: "结论"
  other: "对比对象"
  field: "字段 {name}"
  bleu: "BLEU（{tokenizer}）"
  points: "{value} 个百分点"
  range: "{low} 至 {high}"
  title: "{dataset} 的 {rows} 行上的得分"
  forgetting: "遗忘情况：{dataset} 的 {rows} 行"
  sample: "其中 {count} 行生成了回答。"
  models: "{tuned} 对比 {base}"
  confusion: "{side}：行为期望标签，列为回答"
  no_label: "（都不是）"
  shares: "验证回答的正确比例"
  overlaps: "验证回答的重合度"
  better: "更好"
  worse: "更差"
  unclear: "行数太少，无法判断"
  same: "没有差别"
  rejected: "使用被拒的回答时："
  training_title: "{dataset} 中 {rows} 个训练行的分数"
  training_rows: "这些是训练行。分数反映的是记住了多少，而不是模型在新数据上的表现。"
  no_scores: "{dataset} 没有分数"
  none_unseen: "全部 {count} 行都训练过，没有未见过的行可供评分。请用其他数据评估，或指定 training_rows。"
  left_out: "另有 {count} 行训练过，未计入。"
  unseen: "这些行都未参与训练。"
  unverified: "无法确定 {names} 训练过哪些数据，因此不能确认评分的行未被训练过。"
  unchecked: "保存这些分数时未全面检查训练过的行。重新评估即可只对未见过的行评分。"
  counts_trained: "这些分数包含 {count} 个训练过的行。重新评估即可只对未见过的行评分。"
  cut_off: "{answers} 个回答中有 {count} 个受 max_new_tokens 或模型上下文限制而写不完。它们单独计数，不算对也不算错。"
  no_clear_difference: "无明显差异"
  on_training_rows: "训练行"
  on_unchecked_rows: "行未核查"

endpoint:
  bad_address: "端点是形如 http://127.0.0.1:8000/v1 的基础 URL；若它提供多个模型，请在后面加上 #MODEL。其中不能包含登录信息或查询参数：密钥来自环境变量。"
  choose_model: "{url} 列出了 {count} 个模型（{names}）。请以 {url}#MODEL 的形式指定一个。"
  needs_key: "{url} 拒绝了密钥，或需要密钥。请将其放入环境变量 {variable}。"
  unreachable: "无法连接 {url}：{reason}。请检查地址，并确认服务器正在运行。"
  refused: "{url} 返回状态 {status}：{reason}"
  not_openai: "{url} 的响应不符合 OpenAI 风格的 API。其基础 URL 通常以 /v1 结尾。"
  not_named: "该运行的文件夹要求把数据行和你的密钥发送到 {url}，而你从未在此工作区指定过它。如果信任它，请自己用 judge_model、teacher_model 或 endpoint 给出该地址。"

headline:
  compared: "{verdict}：在 {rows} 行上，{metric} 从 {base} 变为 {tuned}（{difference}；95% 区间 {interval}）。"
  deployed: "{verdict}：在 {rows} 行上，{metric} 在服务器上为 {tuned}，在本机为 {base}（{difference}；95% 区间 {interval}）。"
  with_interval: "在 {rows} 行上，{metric} 为 {tuned}（95% 区间 {interval}）。"
  alone: "{metric} 为 {tuned}。"
  open: "这些是开放式回答，词语重叠只能粗略反映质量。可用评审模型进行比较。"
  chooses_better: "在聊天或服务器中自由生成时，模型只有 {share} 的行给出与预期完全一致的回答。"

classes:
  label: "类别"
  support: "行数"
  precision: "精确率"
  recall: "召回率"
  f1: "F1"
  base_f1: "F1（{model}）"
  more: "另有 {count} 个类别的表现不低于以上类别。"

judge:
  rows_leave: "被评估的行将离开本机：其提示、预期回答和两个模型的回答都会发送给 {host} 上的评审模型。"
  needs_base: "评审需要比较两个模型，而本次评估只有一个。请用 against 指定另一个。"
  counts: "评审模型 {name} 有 {wins} 次偏好微调模型的回答，{losses} 次偏好另一个。平局：{ties}，其中 {flipped} 次因顺序不同而改判。无结论：{unjudged}。"
  no_verdicts: "评审模型 {name} 未对任何行给出结论，因此只写入了其他分数。请选择其他评审模型。它的第一条回复：{reply}"
  too_long: "问题和回答超出了评审模型 {context} 个词元的上下文。"

deployed:
  rows_leave: "被评估的行将离开本机：其提示会发送到 {host} 上的服务器。"
  local: "运行"
  server: "已部署"
  same: "已部署的模型与运行的回答一致：{rows} 个回答中有 {same_answers} 个相同。"
  near_ties: "已部署的模型与运行很接近：{rows} 个回答中有 {same_answers} 个相同，另有 {near_ties} 个在两个 token 概率几乎相等处出现分歧。舍入误差会造成这种情况，权重略有不同也会；分数可以看出是否有影响。"
  other_answers: "已部署的模型与运行的回答不一致：{rows} 个回答中只有 {same_answers} 个相同，并拒绝了 {refused} 行。请确认它使用的是本次运行的导出及其对话模板。量化也会改变回答，长回答尤甚；是否变差请看分数。"
  other_prompts: "已部署的模型收到的提示与运行时不同：{prompts_compared} 个提示中有 {other_prompts} 个长度不同，例如 {served_tokens} 个词元而非 {expected_tokens} 个。其对话模板、系统提示或分词器不一致。请使用导出自带的模板提供服务。"
  not_compared: "未逐条与运行的回答比较。这需要双方都使用贪心解码。"
  video: "OpenAI 的 API 不接受视频，因此无法将这些行发送到端点。请选择不含视频的行。"
  runs_here: "该运行没有这些问题的已存回答，因此其模型将在本机的 {device} 上作答。若要使用空闲 GPU，请在 devices 中指定；若只评估服务器，请将 against 设为 none。"

benchmarks:
  title: "基准测试：{dataset} 的 {rows} 个样本"
  whole: "由 lm-evaluation-harness 运行，未使用对话模板。"
  limited: "由 lm-evaluation-harness 在每个任务的前 {count} 个样本上运行，未使用对话模板。请勿与公开分数比较。"
  needs_extra: "基准测试需要 lm-evaluation-harness。安装命令：{command}"
  unknown: "{name} 既不是 lm-evaluation-harness 的任务，也不是任务文件。命令 lm-eval ls tasks 可列出名称。"
  unusable: "无法加载基准测试 {name}：{reason}。请检查其任务文件以及数据是否可访问。"
  runs_code: "基准测试 {name} 会运行模型编写的代码，Tuneboard 不会这样做。请在沙箱中对导出的模型运行。"

require:
  malformed: "{text} 不是有效的条件。请写成 'accuracy>=0.9' 并加引号，因为 shell 会把 > 当作重定向。"
  unknown: "没有名为 {metric} 的分数。可用的分数：{names}。"
  share: "{metric} 的范围是 0 到 1。请写成 0.9 或 90%。"
  missing: "要求了 {metric}，但未在这些行上测量。已测量的有：{names}。"
  not_met: "未达到要求：{shortfalls}。"

evaluation:
  nothing_chosen: "尚未选择评估对象。请指定运行、检查点或模型。"
  not_trained: "{name} 不是训练运行，其中没有模型。请选择训练出模型的运行。"
  no_rows: "{name} 没有留出数据。请用 eval_dataset 指定要评分的数据。"
  weights_are_given: "{name} 自带权重，不能同时指定 {key}。请去掉其中一个。"
  holds_a_model: "output_dir {path} 中有训练运行或模型，评估不会覆盖它。请另选一个，或不填。"
  no_plan: "{path} 缺失或已损坏。请重新发起评估。"
  without_effect: "这些设置对评估没有作用：{keys}。"
  other_tokens: "{base} 与 {tuned} 把 {dataset} 的回答切成不同的词元，因此损失、困惑度和词元准确率无法比较，只给出后者的值。两个模型各用自己的分词器和模板作答。"
  row_unusable: "无法在 {file} 的第 {row} 行上比较 {name}：{reason}。请删除该行，或改与其他模型比较。"
  plug_in_failed: "指标 {name} 出错，已略去：{reason}"
  plug_in_name: "指标 {name} 的名称已被占用，已略去。请重命名其入口点。"
  out_of_memory: "设备内存不足。请降低 cutoff_len 或 max_new_tokens，或选择内存更大的设备。"
  no_predictions: "此运行没有可下载的回答。"
  top_p_range: "大于 0 且不大于 1 的数字"
  no_training_rows: "没有记录表明 {name} 训练过 {dataset} 的任何一行。请去掉 training_rows，或指定它的训练数据。"
  no_labels: "{dataset} 的回答不是由 2 到 2,000 个标签组成的集合。请去掉 task 或指定其他类型。"
  no_answers: "{key} 需要能生成回答的模型，而 {stage} 阶段不生成回答。请去掉它。"

evaluate:
  dataset: "评分数据"
  dataset_help: "留空则使用该运行的留出数据。"
  against: "对比对象"
  against_help: "它的基座模型、另一个运行，或输入任意模型。"
  own_base: "它的基座模型"
  nothing: "不对比"
  more: "更多"
  forgetting: "检查遗忘的数据集"
  forgetting_help: "与训练数据不同的数据，评分方式相同。"
  temperature: "温度"
  temperature_help: "留空则使用贪心解码。"
  predictions_help: "抽样的行数。留空时，该运行自己的数据沿用其设置，其他数据则全部回答。"
  as_in_run: "留空则与该运行相同。"
  start: "评估"
  empty_title: "还没有评分"
  empty: "选择一个运行或模型并点击“评估”。它的每次评估都会列在这里。"
  training_rows: "训练行"
  title: "给模型评分"
  earlier: "已有的评分"
  kind_rows: "用我的数据"
  kind_benchmarks: "有没有遗忘？"
  kind_endpoint: "已部署的模型"
  judge: "开放式回答的评判模型"
  rubric: "评分标准"
  task: "任务"
  benchmarks: "基准测试"
  benchmark_limit: "每项的样例数"
  endpoint: "基础 URL"

run_option:
  top_k: {label: "Top-k", help: "设置温度时，只在概率最高的这么多个词元中采样。0 表示不限制。"}
  repetition_penalty: {label: "重复惩罚", help: "大于 1 时，提示或回答中已出现的词元概率会降低。"}
  num_expand: {label: "新增块数", help: "均匀插入的块数，必须能整除模型的层数。"}
  output_dir: {label: "输出文件夹", help: "一个新的或空的文件夹。"}
  listing: "选项，写作 [--key value | key=value]...：\n{options}"
  run_first: "RUN 须写在选项之前"
  default_system: {label: "系统提示词", help: "留空则沿用训练时的。"}
  temperature: {label: "温度", help: "为 0 时总是选概率最高的词元，与评分时一致。"}
  top_p: {label: "Top-p", help: "只在累计概率达到此值的词元中采样。"}
  max_new_tokens: {label: "回答长度上限", help: "以词元计。"}
  seed: {label: "随机种子", help: "使采样结果可以复现。"}
  compare: {label: "并排对比基座与微调模型", help: "同时显示训练起点模型的回答。"}
  devices: {label: "设备", help: "GPU 编号或 cpu。留空则与训练时相同。"}
  host: {help: "监听地址。非本机回环地址须在 TUNEBOARD_API_KEY 中设置密钥。"}
  port: {help: "端口：默认 8000，为 0 时任选一个空闲端口。"}
  max_batch_size: {help: "同时生成的回答数：默认 64。"}
  max_requests: {help: "进行中和等待中的回答达到此数后，请求会收到 429：默认 128。"}
  export_dir: {label: "名称", help: "要写入的文件夹，必须不存在或为空。"}
  export_format: {label: "格式", help: "merged 是完整模型，adapter 只含 LoRA 权重，gguf 是供 llama.cpp 和 Ollama 使用的单个文件。"}
  infer_dtype: {label: "精度", help: "auto、bfloat16、float16 或 float32。auto 会选择能保留训练效果的类型。"}
  export_size: {label: "单个文件上限", help: "以 GB 计。更大的模型会被分片。"}
  gguf_type: {label: "GGUF 类型", help: "auto 为 f16；若只有 f32 能保留训练效果则为 f32。q6_k、q5_k_m、q4_k_m 和 q4_0 需要 PATH 中有 llama-quantize。"}
  export_hub_model_id: {label: "仓库", help: "要上传到的 Hugging Face 仓库 owner/name，使用你的登录信息或 HF_TOKEN。新仓库为私有。上传内容包含系统提示词、数据集名称、设置和分数。"}
  export_allow_public: {label: "允许公开仓库", help: "即使仓库已存在且任何人可见，也进行上传。"}

trained:
  not_training: "{name} 不是训练任务，其中没有模型。请选择训练任务。"
  none_chosen: "尚未选择任务。请先训练模型，或选择一个任务。"

child:
  died: "模型进程意外结束（状态 {code}）。若无人终止它，多半是内存不足。其输出见 {log}。"
  crashed: "模型进程失败：{reason}。详情见 llamaboard_cache/ 中的 chat.log 或 export.log。"
  disk_full: "磁盘已满。请腾出空间后重试。"

chat:
  message: "消息"
  placeholder: "输入消息后按回车"
  send: "发送"
  stop: "停止"
  clear: "新对话"
  unload: "卸载"
  sampling: "采样与设备"
  empty_title: "向微调后的模型提问"
  empty: "提示词与训练时完全一致。发送第一条消息时加载模型。"
  not_loaded: "未加载模型。"
  loading: "正在加载 {name}…"
  loaded: "{name} 已加载到 {device}。"
  own_system: "训练时的系统提示词：{text}"
  ending:
    length: "已达回答长度上限"
    stopped: "已停止"
  busy: "模型仍在回答，可能是在另一个窗口。请等待，或点击“停止”。"
  gave_way: "模型已卸载，以便任务 {name} 使用设备。"
  was_idle: "模型闲置 {minutes} 分钟后已卸载。下一条消息会重新加载。"
  template_refused: "对话模板拒绝了这段对话：{reason}。请修改消息或系统提示词。"
  too_long: "这段对话有 {length} 个词元，而模型最多读取 {context} 个。请缩短对话或开始新对话。"
  out_of_memory: "设备内存不足。请缩短对话、关闭与基座的对比，或换一个设备。"
  terminal_ready: "正在与 {name} 对话。输入 clear 开始新对话，输入 exit 退出。Ctrl-C 可停止回答。"
  terminal_prompt: "你："
  attach: "添加附件"
  attached: "随下一条消息发送：{names}"
  terminal_media: "输入 /image PATH、/video PATH 或 /audio PATH，可随下一条消息发送文件。"

predict:
  option_dataset: "要回答的行：训练能读取的任何数据。"
  option_output: "要写入的文件：.csv、.tsv、.xlsx、.jsonl、.json 或 .parquet。默认在 predictions/ 中新建。"
  option_overwrite_output: "若该文件已存在则替换。"
  option_labels: "可选的标签，用逗号分隔或写在文件中。auto 表示分类器自己的标签，none 让模型自由作答。"
  option_json_schema: "每个回答都必须符合的 JSON schema，或包含它的文件。"
  option_temperature: "默认 0，总是选概率最高的词元，与评分时一致。"
  option_top_p: "只在累计概率达到此值的词元中采样。"
  no_dataset: "请用 --dataset FILE 指定要回答的行。"
  bad_output: "输出 {path} 必须是文件，且扩展名为以下之一：{suffixes}。"
  output_is_input: "{path} 正是要回答的文件。请另选输出文件。"
  output_exists: "{path} 已存在。请另选输出文件，或加上 --overwrite_output 以替换。"
  output_in_use: "预测 {name} 正以其他设置写入 {path}。请等待或停止它，或另选输出文件。"
  few_labels: "labels 至少需要两个不同的标签。"
  unreadable_labels: "labels 可取 auto、none、以逗号分隔的两个以上标签，或每行一个标签的 UTF-8 文件。无法读取 {path}：{reason}"
  unreadable_json_schema: "json_schema 可取 schema 本身或包含它的 UTF-8 文件。无法读取 {path}：{reason}"
  bad_schema: "json_schema 必须是 JSON 对象：{reason}"
  repeated_column: "DataFrame 中有多个名为 {column} 的列。请重命名。"
  empty_dataframe: "DataFrame 没有行或没有列。"
  without_effect: "以下设置对此预测没有作用：{keys}。"
  columns: "将用 {file} 的以下列向模型提问：{mapping}。"
  columns_lacking: "该任务训练时还用了 {columns}，但 {file} 中没有。若只是名称不同，请用 columns 指定。"
  columns_differ: "该任务训练时用 {mapping} 提问，而 {file} 缺少 {lacking}。其列为：{columns}。请补上缺少的列，或用 columns 指定要用的列。"
  no_header: "{file} 的第一行 {name} 像是数据而不是列名。请添加表头，或用 columns 指定该列。"
  no_questions: "没有可回答的行。{file} 的第一行：{reason}"
  row_as_written: "{reason} 该行内容：{text}"
  too_long: "提示词有 {length} 个词元，而模型最多读取 {context} 个。"
  cut_off: "回答在 {tokens} 个词元后被 max_new_tokens 或模型上下文截断。"
  malformed_call: "模型写出的工具调用无法解析。"
  too_many_rows: "工作簿最多容纳 {limit} 行。请改写为 .csv 或 .parquet 文件。"
  cell_too_long: "第 {row} 行有单元格超过工作簿的 {limit} 字符上限。请改写为 .csv 或 .jsonl 文件。"
  column_taken: "输入中已有名为 {column} 的列，因此新列名为 {used}。"
  goes_on: "{rows} 行中已有 {done} 行此前已回答，将予保留。"
  starts_over: "自上次回答以来，数据、权重或设置已变化，因此将重新回答所有行。"
  input_changed: "数据或权重在使用期间发生了变化，因此没有写入任何内容。请重新开始预测。"
  out_of_memory: "设备内存不足。请减小 per_device_eval_batch_size 或换一个设备后重新开始。已有的回答会保留。"
  time_left: "剩余 {left}"
  done: "已将 {rows} 行写入 {path}。"
  done_with_errors: "已将 {rows} 行写入 {path}。其中 {errors} 行没有完整的回答，原因见 {column} 列。"
  unfinished: "预测在 {rows} 行中的第 {done} 行后结束。以相同方式重新开始即可继续。"
  labels: "每一行都将得到 {count} 个标签中最可能的一个：{labels}。把 labels 设为 none 可让模型自由作答。"
  options: "每一行都将得到其选项中最可能的一个。把 labels 设为 none 可让模型自由作答。"
  no_options: "该行没有可供选择的选项，例如以 A. 和 B. 开头的行。"
  column_renamed: "列 {column} 对应训练数据中的 {trained}。"
  column_filled: "{file} 没有 {column} 列，因此每一行都使用所有训练行共有的值：{text}"
  option_top_k: "设置温度时，只在概率最高的这么多个词元中采样。0 表示不限制。"
  option_repetition_penalty: "大于 1 时，提示或回答中已出现的词元概率会降低。"

api:
  ready: "{name} 的服务地址为 {url}（按 Ctrl-C 结束）"
  needs_key: "在 {host} 上提供服务会让任何人都能使用模型。请先把 {variable} 设为密钥，或去掉 --host。"
  cannot_listen: "服务无法监听 {host} 的端口 {port}。请换一个 --port 或 --host。"
  bad_key: "API 密钥缺失或错误。请以 Authorization: Bearer KEY 发送。"
  foreign_host: "未设置 API 密钥时，服务只响应 localhost 和回环地址。"
  not_json: "请求体必须是由有效文本组成的 JSON 对象。"
  too_large: "请求体超过 {limit} MiB。请减少内容。"
  unsupported: "不支持 {key}，请去掉。支持的参数有：{known}。"
  unknown_model: "这里没有名为 {name} 的模型。请使用 {served}。"
  no_messages: "{key} 必须是至少含一条消息的列表。"
  bad_message: "{key} 必须包含角色（{roles}）和文本内容。用户消息还可以包含 image_url、input_audio 和 video_url 部分，助手消息可以包含 tool_calls。"
  bad_stop: "{key} 最多接受 {count} 段文本，每段 1 到 {length} 个字符。"
  bad_media: "{key} 中有图像、视频或音频不是 base64 data URL。路径和网址不会被读取。"
  not_sent_as_json: "请以 Content-Type: application/json 发送请求体。"
  missing: "缺少必需的 {key}。"
  invalid: "{key} 无法使用：{reason}。"
  bad_prompt: "{key} 必须是文本、词元 ID 列表，或它们的列表。"
  bad_call: "{key} 必须包含带名称的 function，且 arguments 须为 JSON 对象。"
  bad_tool_choice: "{key} 必须是 none、auto 或 required，或指定 tools 中的函数。"
  no_call_format: "此模型的对话模板写出的工具调用无法被解析。请去掉 {key}。"
  call_failed: "模型没有写出符合 {key} 的调用。它写的是：{text}"
  unknown_route: "没有路由 {method} {path}。可用的路由：/v1/models、/v1/chat/completions 和 /v1/completions。"
  wrong_method: "{path} 不接受 {method}。"
  overloaded: "服务同时最多处理 {limit} 个回答，目前已满。请稍后再试。"
  too_many_choices: "此请求要求的回答数超过服务同时处理的上限 {limit}。请减小 {key} 或减少提示词。"
  out_of_memory: "设备内存不足。请稍后再试，或缩短对话。"
  crashed: "服务未能回答：{reason}。详情见其输出。"

export:
  start: "导出"
  abort: "中止"
  hub: "上传到 Hugging Face"
  name_help: "exports/ 下的新文件夹。留空则根据任务名生成。"
  format_help: "合并模型是完整模型；适配器需要配合基座模型；GGUF 供 llama.cpp 和 Ollama 使用。"
  dtype_help: "auto 会选择能保留训练效果的类型。"
  merged: "合并模型"
  adapter: "适配器"
  gguf: "GGUF"
  empty_title: "可以导出了"
  empty: "导出结果会在新进程中重新加载并与训练后的模型比较，之后才算完成。其中包含对话模板、停止词元、模型卡，以及（在 Ollama 可运行时）Modelfile。"
  file: "文件"
  size: "大小"
  phase:
    loading: "正在启动"
    writing: "正在加载模型并写入文件"
    verifying: "正在新进程中加载导出结果并比对"
    quantizing: "正在用 llama.cpp 量化并再次比对"
    uploading: "正在上传"
  done: "已将 {name} 导出到 {path}"
  verified: "已在新进程中以 {type} 重新加载。对话模板和停止词元与训练时一致；{tokens} 个位置中有 {agreeing} 个的最可能词元与训练所得模型相同（平均 KL 散度 {divergence}）。"
  window: "llama.cpp 对此模型系列不支持滑动窗口，因此文件的上下文长度为一个窗口，即 {window} 个词元。"
  uploaded: "已上传到 {url}"
  aborted: "导出已中止，没有留下任何文件。"
  upload_aborted: "上传已中止。导出结果本身是完整的。"
  busy: "另一个导出正在进行。请等待或中止它。"
  no_dir: "未指定文件夹。请加上 --export_dir DIR。"
  exists: "{path} 已存在，导出不会覆盖。请换一个名称。"
  outside: "{path} 在工作区之外，页面不会写入那里。请使用命令行。"
  cannot_create: "无法创建 export_dir {path}：{reason}。请换一个。"
  no_adapter: "{name} 是全参数训练，没有适配器。请把 export_format 设为 merged 或 gguf。"
  no_quantizer: "gguf_type {type} 需要 PATH 中有 llama.cpp 的 {program}。请安装 llama.cpp，或选择 f16 或 q8_0。"
  quantizer_failed: "{program} 失败，未导出任何内容：{reason}"
  llama_refused: "{program} 无法读取该文件，未导出任何内容。请升级 llama.cpp。它报告：{reason}"
  gguf_family: "{name} 是 {family} 模型，而 GGUF 只支持：{known}。请把 export_format 设为 merged。"
  gguf_feature: "{name} 使用了 {feature}，GGUF 文件无法表达。请把 export_format 设为 merged。"
  gguf_tokenizer: "{name} 的分词器切分文本的方式在 llama.cpp 中没有已知的对应。请把 export_format 设为 merged。"
  out_of_memory: "内存不足，未导出任何内容。本机内存必须能容纳整个模型。"
  lacks_tensor: "写出的模型缺少张量 {name}，未导出任何内容。任务本身未受影响。"
  differs: "写出的模型与训练所得模型不一致（平均 KL 散度 {divergence}，{type} 允许 {limit}），未导出任何内容。请尝试更高精度的类型或适配器。"
  other_prompts: "写出的分词器和模板生成的提示词与训练时不同，未导出任何内容。请检查 default_system 和模板中的控制词元，或换一种 export_format。"
  other_stops: "写出的模型不会在训练所得模型停止的位置停止，未导出任何内容。任务本身未受影响。"
  bad_repository: "export_hub_model_id 不能是 {name}。请写成 owner/name。"
  no_token: "上传需要有写权限的 Hugging Face 令牌。请用 hf auth login 登录，或在启动 Tuneboard 之前设置 HF_TOKEN。"
  hub_unreachable: "无法检查仓库 {name}：{reason}。请检查令牌和网络连接。"
  repository_in_use: "仓库 {name} 中已有并非由 Tuneboard 上传的模型。请换一个 export_hub_model_id。"
  upload_failed: "上传到 {name} 失败：{reason}。完整的导出结果在 {path}，可用 hf upload 上传。"
  verified_rewards: "已在新进程中以 {type} 重新加载。对话模板与训练时一致；它对 {tokens} 段文本给出的奖励与训练所得模型相同（偏好的平均 KL 散度 {divergence}）。"
  needs_quantized_base: "此适配器是在 {bits} 位基座模型上训练的。请以相同方式加载基座，否则回答会与任务中的略有不同。"
  merged_into_quantized: "适配器已合并到训练时所用的 {bits} 位数值中，而不是基座模型的原始权重。"
  needs_rope: "此适配器需要任务所用的 RoPE 缩放，而 peft 不会应用它。请按模型卡所示加载，或导出合并模型。"
  no_modelfile: "Ollama 无法导入 peft 适配器，因此没有 Modelfile。如需用于 Ollama，请将 export_format 设为 gguf。"
  training_kept: "{type} 保留了约 {percent}% 的训练效果：导出模型与训练后模型的偏差是训练所带来变化的 {share}。"
  training_lost: "{type} 只保留了约 {percent}% 的训练效果：导出模型与训练后模型的偏差是训练所带来变化的 {share}。将类型保持为 auto 即可保留。"
  training_unmeasured: "没有可供比较的初始模型，因此无法得知 {type} 保留了多少训练效果。将类型保持为 auto 即可全部保留。"
  widened: "以 {type} 写出，因为 {narrow} 可能丢失部分训练效果。"
  gguf_spaces: "llama.cpp 在 {name} 的控制词元旁放置空格的方式与训练时不同，会得到不同的提示。请将 export_format 设为 merged。"
  gguf_yarn_rounded: "llama.cpp 会对此模型系列 RoPE 缩放的两个边界取整，而 transformers 不会，因此对长提示的回答可能与训练时略有不同。"
  gguf_short_context: "文件的上下文长度为 {tokens} 个词元。若设得更大，llama.cpp 会对短文本也使用长文本的 RoPE 缩放。"
  gguf_text_only: "该文件只包含语言模型，因此看不到图像，也听不到音频。要保留这些能力，请将 export_format 设为 merged。"
  no_modelfile_template: "没有 Modelfile，因为此对话模板无法用 Ollama 的模板语言等价表达，Ollama 会生成不同的提示。"
  no_modelfile_import: "没有 Modelfile，因为 Ollama 导入 safetensors 时不会保留此模型的 {feature}。如需用于 Ollama，请将 export_format 设为 gguf。"
  no_modelfile_own_template: "没有 Modelfile，因为 Ollama 会对此架构使用自带的对话模板，从而生成不同的提示。请用 llama.cpp 运行此文件。"
  no_modelfile_family: "没有 Modelfile，因为尚未证实 Ollama 能从 safetensors 正确导入 {family} 模型。对大多数架构，gguf 导出会带有 Modelfile。"
  repository_public: "仓库 {name} 是公开的，任何人都能读取上传内容。请将其设为私有或另选 export_hub_model_id。若要在此发布，请开启 export_allow_public。"
  no_write_access: "你的令牌无法写入 {name}。请使用有写入权限的令牌，以及自己账户或组织下的仓库。"
  audience_private: "将上传到私有仓库 {name}。只有 {owner}（若为组织，则为其成员）可以看到。"
  audience_public: "将上传到公开仓库 {name}。任何人都可以查看和下载。"
  carries_card: "上传内容包含对话模板，以及写有运行名称、分数、设置和数据集名称（{datasets}）的模型卡。其中不含数据行，但模型可能复述训练过的文本。"
  carries_system: "上传内容包含完整的系统提示词：{text}"
  carries_tokens: "上传内容包含你添加的词元：{text}"
  carries_path: "上传内容包含基础模型在本机上的路径：{path}"
  new_version: "这将成为 {name} 中模型的新版本，之前的版本仍保留在仓库历史中。"
  title: "导出可部署的模型"

card:
  origin: "使用 Tuneboard 从 {base} 微调而来。基座模型和数据的许可证依然适用。"
  use: "用法"
  use_merged: "```python\nfrom transformers import pipeline\nchat = pipeline(\"text-generation\", \"{location}\")\nprint(chat([{{\"role\": \"user\", \"content\": \"Hello\"}}], do_sample=False)[0][\"generated_text\"][-1][\"content\"])\n```\n"
  use_adapter: "```python\nfrom peft import AutoPeftModelForCausalLM\nfrom transformers import AutoTokenizer, GenerationConfig\nmodel = AutoPeftModelForCausalLM.from_pretrained(\"{location}\")\nmodel.base_model.model.generation_config = GenerationConfig.from_pretrained(\"{location}\")\ntokenizer = AutoTokenizer.from_pretrained(\"{location}\")\n```\n"
  use_gguf: "```sh\nllama-server --model {file} --jinja --temp 0\n```\n"
  scored_before: "这些是任务自身权重在贪心解码下的得分。"
  verification: "验证"
  settings: "训练设置"
  setting: "设置"
  value: "值"
  use_text_classification: "```python\nfrom transformers import AutoModelForSequenceClassification, AutoTokenizer\nmodel = AutoModelForSequenceClassification.from_pretrained(\"{location}\")\ntokenizer = AutoTokenizer.from_pretrained(\"{location}\")\n```\n"
  use_image_text_to_text: "```python\nfrom transformers import AutoModelForImageTextToText, AutoProcessor\nmodel = AutoModelForImageTextToText.from_pretrained(\"{location}\")\nprocessor = AutoProcessor.from_pretrained(\"{location}\")\n```\n"
  use_audio_text_to_text: "```python\nfrom transformers import AutoModelForSeq2SeqLM, AutoProcessor\nmodel = AutoModelForSeq2SeqLM.from_pretrained(\"{location}\")\nprocessor = AutoProcessor.from_pretrained(\"{location}\")\n```\n"
  use_ollama: "```sh\nollama create my-model --file Modelfile\n```\n"
  prepare_images: "其他工具不知道此模型训练时的像素限制。要得到与训练后模型一致的回答，请先用下面的代码处理图像和视频，再交给处理器。"
  prepare_audio: "训练时，每段音频取各声道的平均值，并采用处理器的采样率。处理器会截断超过模型上限的音频，因此请先切分这类音频。"

method:
  bits: "quantization_bit 为 {value}，但它必须是 4 或 8，或留空表示不量化。"
  excludes: "{key} 不能与 {other} 同时使用。请关闭其中一个。"
  stacks_plain_lora: "create_new_adapter 不能与 {key} 同时使用，因为只有普通 LoRA 适配器才能合成一个。请把之前的任务导出为合并模型，再在其上训练。"
  cannot_stack: "{adapter} 不是普通 LoRA（可能是 DoRA、OFT 或未转换的 PiSSA），无法与其他适配器叠加。请把它合并到基座模型，再将结果用作 model_name_or_path。"
  oft_size: "oft_rank 和 oft_block_size 必须恰有一个大于 0。请把另一个设为 0。"
  refused: "无法在这些层上添加适配器，请修改 {key} 或 additional_target。peft 的说明：{reason}"
  not_on_experts: "{key} 不适用于混合专家模型的专家。请关闭它，或在 lora_target 中指定其他层，例如 q_proj,k_proj,v_proj,o_proj。"
  frozen_target: "{key} 指定的 {name} 位于模型已冻结的部分。请解冻该部分，或指定其他模块。"
  frozen_vocabulary: "新增 token 需要训练 {name}，但它已被冻结。请关闭 freeze_language_model，或不要新增 token。"
  quantized_target: "additional_target 指定的 {name} 已量化，无法完整训练。请改在 lora_target 中指定它，或将 quantization_bit 留空。"
  quantized_already: "{name} 已经量化过。请将 quantization_bit 留空。"
  needs_bitsandbytes: "quantization_bit 需要 bitsandbytes。安装命令：{command}"
  whole_and_lora: "叠加的适配器中，一个完整训练 {name}，另一个却在其上使用 LoRA。请修改 lora_target 或 additional_target，或把之前的适配器合并到基座模型。"
  pissa_rank: "使用 pissa_init 时，lora_rank 最大为 {most}，即最窄的作用层的宽度。"
  no_reference: "adapter_name_or_path 中的适配器在加载时会改写基座模型（如未转换的 PiSSA），因此关闭它也得不到参考模型。请使用其转换后的副本，或把它合并到基座模型。"
  earlier_changed: "adapter_name_or_path 中有适配器在检查点保存之后发生了变化。请还原它，或开始新任务。"
  nothing_trained: "按这些设置，没有可训练的权重。请检查 freeze_trainable_layers 和已冻结的部分。"
  no_blocks: "在 {name} 中没有找到重复的层，冻结微调无层可选。请使用 lora 或 full。"
  no_rope: "{name} 没有可缩放的旋转位置编码。请把 rope_scaling 设为 none。"
  cannot_resize: "无法在 {name} 的输出头中为新 token 添加行。请去掉 add_tokens、add_special_tokens 和 resize_vocab。"
  token_moved: "训练适配器 {adapter} 时，{token} 的编号是 {id}，而这里该编号对应另一个 token。请使用训练它时所用的模型，且不要搭配新增了其他 token 的适配器。"
  damaged_changes: "无法读取 {path}（{reason}）。请从生成此适配器的任务中重新复制。"
  stacked: "将在 {names} 之上训练新的适配器。保存的适配器已包含原有适配器，单独加载即可。"
  rope_unneeded: "cutoff_len 未超过模型的 {length} 个位置，因此不应用 rope_scaling。"
  experts_not_quantized: "bitsandbytes 不会量化堆叠的专家，而它们占了此模型的大部分。quantization_bit 省不了多少内存。"
  experts_without_pissa: "pissa_init 不适用于堆叠的专家和路由器。它们的适配器与 LoRA 一样从零开始。"
  rope_without_length: "cutoff_len {cutoff} 未超出模型的 {length} 个位置，rope_scaling: {kind} 不会起作用。请将 cutoff_len 设为训练时的长度，或删除 rope_scaling。"
  untrainable_format: "{name} 以 {format} 格式存储，已安装的包无法训练它。请选择其原始模型，并将 quantization_bit 设为 4，所需内存大致相同。"

services:
  needs_extra: "{key}：{name} 所需的包尚未安装。请运行：{command}"

tracker:
  unknown: "report_to 不能是 {name}。请从 {known} 中选择，或填写 none。"
  none_installed: "report_to 为 all，但没有安装任何跟踪工具。请填写 none，或运行：{command}"
  reporting: "正在上报到 {name}：{place}"
  failed: "{name} 出错，不再接收此任务的数据：{reason}。训练不受影响。"
  died: "{name} 意外结束，不再接收此任务的数据。训练不受影响。"
  slow: "{name} 未在 {seconds} 秒内完成，可能缺少此任务的部分数据。任务自身的文件是完整的。"

combination:
  refused: "{first} 不能与 {second} 同时使用。请修改其中一个；可用的组合见 docs/scaling.md。"
  missing_extra: "{setting} 所需的包尚未安装。请运行：{command}"

scaling:
  too_few_gpus: "{processes} 个进程需要同样多的 GPU，而此任务只能使用 {gpus} 块。请调低 num_processes、选择更多设备，或把 devices 设为 cpu。"
  no_such_node: "node_rank 为 {rank}，但 nnodes 为 {nodes}，机器编号从 0 开始且必须小于该值。"
  precisions_differ: "此任务的各设备会以不同的精度计算。请把 compute_type 设为它们都支持的精度。"
  fsdp2_too_old: "FSDP2 处理 4 位权重需要 torch 2.13 或更高版本，当前为 {version}。请升级 torch，或将 backend 设为 ddp 或 deepspeed。"
  only_ddp: "{name} 以 {format} 格式存储，FSDP2 和 DeepSpeed 无法使用。请将 backend 设为 ddp，或选择其原始模型并将 quantization_bit 设为 4。"
  not_under_zero3: "ZeRO 阶段 3 无法分片 8 位权重，也无法分片使用 DoRA 的量化权重。请将 backend 设为 fsdp2，或将 zero_stage 设为 2。"
  host_is_device: "没有 GPU 时，卸载到主机内存不会节省内存。只有卸载到磁盘才有效，且限于 single 和 ddp 后端。"

deepspeed:
  missing: "DeepSpeed 文件 {path} 不存在。请修正 deepspeed，或去掉它并设置 zero_stage 和 offload。"
  malformed: "{path} 不是 DeepSpeed 配置。它必须是 JSON 对象，且 zero_optimization 中的 stage 为 0 到 3。"
  refused: "{path} 开启了 {key}，Tuneboard 无法保证其结果精确。请从文件中删除它。"
  disagrees: "{path} 把 {key} 设为 {value}，与设置 {setting} 不一致。请在文件中填写 \"auto\"，并通过该设置给出取值。"
  unknown_auto: "{path} 中 {key} 为 \"auto\"，而 Tuneboard 没有对应的值。请填写一个值，或删除该键。"
  as_stage_2: "{path} 要求的 ZeRO 阶段低于 2。将按阶段 2 运行，更新结果相同，内存占用更少。"
  other_schedule: "{path} 中的 scheduler 与 lr_scheduler_type 和预热设置所描述的不同。请将它从文件中删除，并用这些设置指定学习率计划。"
  bad_value: "{path} 将 {key} 设为 {value}，DeepSpeed 无法使用该值。请更正该值，或删除此键。"
  hysteresis: "{path} 中的 fp16.hysteresis 不起作用。溢出的步骤会立即以更低的损失缩放重做，因此不会丢失其样本。"
  lowered: "卸载到 NVMe 时，{path} 中的 {key} 会降为 {value}。这不会改变学到的内容。"
  nvme_stage: "DeepSpeed 仅在 ZeRO 第 3 阶段支持卸载到 NVMe。请选择该阶段，或卸载到主机内存（offload_to: cpu，或在 DeepSpeed 文件中写 \"device\": \"cpu\"）。"
  nvme_unbuilt: "DeepSpeed 无法在此构建其 NVMe 扩展。请安装 C++ 编译器以及 libaio 及其头文件（Debian 或 Ubuntu：apt install g++ libaio-dev），或卸载到主机内存。DeepSpeed 的信息：{reason}"
  nvme_folder: "DeepSpeed 无法交换到 {path}：{reason}。请在 DeepSpeed 文件中将 nvme_path 设为支持直接 I/O 的本地磁盘上的可写文件夹。"
  nvme_locked_memory: "DeepSpeed 会将其 NVMe 缓冲区锁定在内存中，而此进程可锁定的内存不足。请用 ulimit -l unlimited 提高限制（Docker 中：--ulimit memlock=-1），或卸载到主机内存。"

ranks:
  failed: "Rank {rank} 失败。{reason}"
  killed: "Rank {rank} 被 {signal} 终止，其他进程也已结束。如果是 SIGKILL，可能是系统内存不足。恢复任务即可从最近的检查点继续。"
  exited: "Rank {rank} 已结束，退出码为 {code}。原因见其输出。"
  vanished: "Rank {rank} 未留下任何信息就结束了，其他进程也已结束。请检查它所在的机器，然后恢复任务，从最近的检查点继续。"
  hung: "Rank {rank} 已有 {seconds} 秒没有进展，其他进程一直在等待。日志记录了它们停在何处。如果只是速度慢，请调高 ddp_timeout 后恢复。"
  all_hung: "所有进程已有 {seconds} 秒没有进展。日志记录了各自停在何处。如果只是速度慢，请调高 ddp_timeout 后恢复。"
  not_started: "torchrun 无法运行这些进程（{reason}）。使用多台机器时，请检查 master_addr 和 master_port。"
  no_first_node: "没有机器管理此任务。请在其中一台上以 node_rank 0 启动。"
  folder_not_shared: "Rank {rank} 无法访问 {path}。工作区须位于共享磁盘上，且在所有机器上路径相同。"

doctor:
  versions: "版本"
  devices: "设备"
  backends: "后端与可选组件"
  usable: "可用"
  install: "未安装：{command}"
  broken: "已安装，但无法加载：{reason}"
  no_gloo: "此 torch 版本不支持分布式"
  device: "{name}：内存 {memory}，以 {precision} 计算"
  verifying: "每种方式各以 {precision} 训练一个微型模型，并与普通训练循环比对"
  agrees: "一致（最大差异 {difference}）"
  differs: "不一致！（最大差异 {difference}）"
  failed: "失败：{reason}"
  timing: "以 {precision} 在随机 Llama 上训练 LoRA，并与普通训练循环比较速度"
  speed: "速度为其 {median} 倍（{rounds} 轮，{least} 至 {most}）；峰值内存 {ours} MiB，普通循环为 {plain} MiB"
  report_unwritable: "无法写入 {path}：{reason}。请为 --report 指定其他路径。"

llamafactory:
  translated: "{key} 已按 {settings} 应用。"
  ignored:
    execution: "已忽略 {key}：它只影响速度或内存，这些由 Tuneboard 自行管理。"
    records: "已忽略 {key}：它只影响过程中记录或保存的内容。"
    secret: "{key} 是机密信息，不会被使用或保存。平台令牌请设置在 HF_TOKEN、MODELSCOPE_API_TOKEN 或 OPENMIND_HUB_TOKEN 中。"
    harmless: "已忽略 {key}：它的取值没有任何影响。"
    only_with: "已忽略 {key}：没有 {other} 时它不起作用。"
  all_ignored: "以下各项不会改变结果，已忽略：{keys}。"
  refused: "不支持 {key}。最接近的替代是 {instead}。"
  both: "{first}\n{second}"
  no_such_format: "此模型没有对话模板，Tuneboard 也无法为它生成 {name} 格式。请把 template 设为 default 或 plain，或填写 Jinja 文件的路径。"
  other_format: "此模型不使用对话格式 {name}，因此改用它自带的模板。"
  read_only: "{path} 由 LLaMA-Factory 创建，Tuneboard 不会修改它。请换一个 output_dir 开始新任务，需要时可沿用它的权重。"
  past_run: "此任务由 LLaMA-Factory 创建，Tuneboard 只会读取它。"
  not_resumable: "resume_from_checkpoint 必须是 true，或 output_dir 中 Tuneboard 任务的最新检查点。如需从其他权重继续，请用 adapter_name_or_path 或 model_name_or_path 指定。"
  unknown_model: "{name} 不在模型列表中。请输入它的文件夹或在线仓库名称。"
  only_scores: "此配置只为模型评分。请使用“模型”页中的“评估”，或用 tuneboard train 运行它。"
  left_out: "表单略去了不支持的内容，因此由它启动的任务会有所不同。"
  no_model: "请指定任务，或提供配置文件或 model_name_or_path。"
  every_gpu: "与 LLaMA-Factory 一样，此文件在全部 {count} 块可见 GPU 上训练，其批大小是每块 GPU 的。如要少用，请设置 devices；若要同时保持批大小，请再设置 global_batch_size。"

megatron:
  refuses: "backend: megatron 不能与 {key}: {value} 同时使用。请修改 {key}，或选择其他后端。"
  processes: "无法分配 {processes} 个进程：tensor_model_parallel_size × pipeline_model_parallel_size × context_parallel_size 为 {size}。请调整 num_processes，使进程总数为 {size} 的倍数。"
  family: "backend: megatron 无法训练 {family} 模型。它支持这些模型系列：{families}。请选择其他后端，例如 fsdp2。"
  feature: "此模型的配置含有 {key}: {value}，backend: megatron 无法复现。请选择其他后端，例如 fsdp2。"
  does_not_divide: "{key} 不能是 {value}，因为此模型的 {name}（{size}）不能被它整除。请选择能整除的值。"
  fp8_needs: "fp8 需要 Transformer Engine，Ada、Hopper 或更新的 GPU，打包的输入，以及 compute_type: bf16。请关闭 fp8，或用此命令安装：{command}"
  fp8_width: "fp8 要求矩阵宽度为 {multiple} 的倍数，而这里有一个将是 {width}。请调低 tensor_model_parallel_size，或关闭 fp8。"
  expert_processes: "无法分配 {processes} 个进程：expert_model_parallel_size 必须整除每个流水线阶段的进程数。请设置 num_processes，使总数为 {size} 的倍数。"
  no_experts: "此模型没有可切分的专家。请设置 expert_model_parallel_size: 1。"
  only_dense_text: "{key} 仅适用于没有专家的文本模型。请设置 {key}: 0。"
  short_stage: "此模型的视觉塔向前 {layers} 层提供输入，这些层必须都在第一个流水线阶段。请减小 pipeline_model_parallel_size。"
  adapter: "backend: megatron 无法运行此适配器的 {name}。它只支持作用于各层投影、路由器、专家和视觉塔的普通 LoRA。请修改 lora_target 或 additional_target，或选择其他后端。"
  reference: "此适配器完整训练 {name}，而 backend: megatron 不会为参考模型保留其原始权重。请将 ref_model 设为基础模型，或选择其他后端。"

optimizer:
  bad_multiplier: "{key} 不能使用“{entry}”。每个名称只能出现一次，且系数须大于 0，例如 connector: 10, score: 5。"
  nesterov_needs_momentum: "{key} 需要动量大于 0。请设置 momentum，例如 0.9。"
  no_match: "{key} 指定的 {pattern} 不匹配任何参与训练的参数。参数名由以下部分组成：{known}。"
  nothing_for_muon: "Muon 作用于隐藏线性层的矩阵，而此任务不训练这类矩阵。请换一个 optim。"
  unused_embedding_rate: "loraplus_lr_ratio 留空时，loraplus_lr_embedding 不起作用。"
  no_balancing_loss: "moe_aux_loss_coef 不起作用：此模型没有自带的均衡损失。"
  no_router_output: "已设置 moe_aux_loss_coef，但此模型没有任何层把 token 路由给专家。请将它留空。"
  no_target: "{key} 指定的 {name} 不在任何被训练的线性层名称中。这些层是：{known}。"
  nothing_for_badam: "BAdam 作用于 Transformer 块，而此次训练不训练任何块。请关闭 use_badam。"
  no_such_block: "badam_start_block 为 {block}，而被训练的块编号为 0 到 {last}。请从中选择。"
  no_clipping: "max_grad_norm 不起作用：逐层更新发生在梯度范数已知之前。如需裁剪，请关闭 galore_layerwise 或 apollo_layerwise。"

groups:
  title: "参数组"
  summary: "共 {total} 个参数，其中 {trained} 个参与训练。所示学习率为调度中的最高值。"
  members: "参数"
  count: "{count} 个参数"
  rate: "学习率"
  weight_decay: "衰减"
  by_adamw: "由 AdamW 训练"
  plot: "各层学习率"
  axis: "0 为嵌入层，1 为第一个块，依此类推，直到最后的归一化层和输出头。"
  unscaled: "无逐层衰减"

reshard:
  source: {label: "检查点", help: "Meta 格式或 transformers 格式的文件夹，只会被读取。"}
  destination_help: "新文件夹或空文件夹。"
  to: {label: "输出格式", help: "Meta 格式包含 params.json，每个 rank 一个 .pth 文件。Transformers（hf）是 Tuneboard 训练所用的格式。"}
  shards: {label: "分片数", help: "Meta 格式为模型并行的 rank 数，默认与源相同。transformers 格式为文件数，默认每个文件最大约 4 GB。"}
  experts: {label: "专家", help: "用于 transformers 的 MoE：像在内存中那样堆叠，或分开存放并按专家命名张量。"}
  name: {label: "文件夹名称", help: "exports/ 下的新文件夹。留空则根据检查点名称生成。"}
  choice:
    meta: "Meta"
    hf: "Transformers"
    keep: "保持原样"
    stacked: "堆叠"
    separate: "分开"
  start: "重新分片"
  abort: "中止"
  empty_title: "重新分片或转换检查点"
  empty: "把 Meta 检查点按新的 rank 数切分，把下载的 Meta 模型转换成可微调的格式，或把微调后的模型转换回去。新文件夹完整写入后才会出现。"
  checking: "正在检查分片"
  written: "已完成 {percent}%"
  done: "已写入 {path}"
  aborted: "重新分片已中止，没有留下任何文件。"
  busy: "另一个重新分片正在进行。请等待或中止它。"
  failed: "未写入 {path}：{reason}"
  bad_choice: "{name} 不能是 {value}。可选：{choices}。"
  bad_shards: "shards 不能是 {value}。请填写不小于 1 的整数。"
  bad_path: "有路径无法使用：{reason}"
  not_checkpoint: "{path} 不是检查点文件夹。请指定包含 params.json 和 consolidated.00.pth，或包含 config.json 和权重的文件夹。"
  adapter: "{path} 中只有适配器。请先用 tuneboard export 合并，再对导出结果重新分片。"
  inside_source: "{path} 位于源文件夹内，而源文件夹不会被修改。请选择其他位置。"
  exists: "{path} 已存在，重新分片不会覆盖。请选择新的文件夹。"
  cannot_create: "无法创建 {path}：{reason}。请换一个文件夹。"
  no_room: "输出需要 {needed} GB，而 {path} 只剩 {free} GB。请腾出空间，或选择其他磁盘。"
  experts_need_hf: "experts 只适用于 transformers 到 transformers 的转换。请去掉它，或指定 transformers 文件夹并加上 --to hf。"
  bad_rank: "rank {rank} 与 world_size {size} 不匹配。请同时指定两者并满足 0 <= rank < world_size，或都不指定。"
  no_fairscale: "确定调用方的 rank 需要 fairscale。请运行：{command}"
  no_groups: "fairscale 的模型并行组尚未初始化。请先调用 initialize_model_parallel，或指定 rank 和 world_size。"
  not_object: "{path} 的内容不是 JSON 对象。请还原模型自带的文件。"
  bad_value: "{path} 中的 {key} 无法使用：{reason}。请修正后重试。"
  uneven_heads: "{path} 中的 n_heads 不能被 n_kv_heads 整除。请修正后重试。"
  no_expert_count: "{name} 含有专家，但 params.json 缺少 moe_args.num_experts，请补上。"
  bad_index: "{path} 缺少把张量映射到文件的 weight_map。请还原模型自带的文件。"
  quantized: "{path} 已量化，其缩放系数无法迁移。请使用未量化的模型。"
  missing_shard: "缺少 {path}。请还原它，或重新下载检查点。"
  too_few_shards: "缺少 {path}：按张量形状和 params.json 应有 {expected} 个分片，实际有 {found} 个。请补齐其余分片，或修正 params.json。"
  too_many_shards: "{path} 是多余的：按张量形状和 params.json 应有 {expected} 个分片，实际有 {found} 个。请删除多余的文件，或修正 params.json。"
  repeated_shard: "{path} 与 {other} 的编号相同。请删除其中一个。"
  broken_shard: "{path} 不完整或不是检查点：{reason}。请重新下载或复制。"
  unsafe_shard: "{path} 含有张量和普通值以外的内容（{name}），加载时可能会执行代码，因此未加载。请获取只含权重的副本。"
  not_state_dict: "{path} 不是 state dict。它必须把每个张量的名称直接映射到张量。"
  unmappable: "{path} 中的 {name} 不是以普通张量存储的，或文件被重新打包过。请用 torch.save 重新保存。"
  lacks_tensor: "{path} 缺少 {other} 中所含的 {name}。请检查所有文件是否来自同一个检查点。"
  other_shape: "{name} 在 {path} 中为 {found}，在 {other} 中却为 {expected}。请检查所有分片是否来自同一个检查点。"
  copies_differ: "{name} 在 {other} 和 {path} 中的值本应相同，实际却不同。请检查所有分片是否来自同一个检查点，且顺序正确。"
  unknown_tensor: "{name} 在 {other} 和 {path} 中不同，且其切分方式未知。请删除它，或改成已知张量的名称。"
  against_params: "{path} 中的 {name} 为 {found}，与 params.json 中的头数和专家数分成 {shards} 个分片的结果不符。请检查分片是否齐全，以及 params.json 是否属于此模型。"
  impossible_size: "无法把模型切成 {shards} 个分片：{name} {what}。请换一个分片数。"
  unit:
    width: "的大小为 {count}，不能被分片数整除"
    query_heads: "有 {count} 个注意力头（n_heads），不能被分片数整除"
    kv_heads: "有 {count} 个 KV 头（n_kv_heads），该数与分片数必须成整数倍关系"
    vision_heads: "有 {count} 个视觉注意力头，不能被分片数整除"
  too_many_files: "{count} 个张量不够分成 {shards} 个分片。请减少分片数。"
  other_family: "{path} 描述的是 {family} 模型，而 Meta 格式的输出只支持：{known}。"
  not_in_meta: "{path} 设置了 {feature}，Meta 格式无法表达。请让此模型保持 transformers 格式。"
  not_dense: "{path} 设置了 {feature}，而只有稠密的 Llama 模型才能转换为 transformers 格式。仍可用 --to meta 对它重新分片。"
  model_lacks: "{path} 缺少张量 {name}。请检查检查点是否完整，以及描述文件是否与之配套。"
  model_shape: "{path} 中的 {name} 为 {found}，而模型需要 {expected}。请检查检查点是否完整，以及描述文件是否与之配套。"
  no_place: "{path} 含有张量 {name}，结果中没有它的位置。如果模型不需要它，请删除。"
  expert_family: "{path} 是 {family} 模型，而专家重排只支持：{known}。"
  bad_stack: "{path} 中的 {name} 为 {found}，不是 {count} 个专家的堆叠。请检查 config.json。"
  no_protobuf: "读取 {path} 需要 protobuf。请运行：{command}"
  taken_as_replicated: "有 {count} 个张量的布局未知（例如 {name}），已完整复制到每个分片。请确认这符合模型代码的预期。"
  repeated_heads: "{heads} 个 KV 头各自在相邻的 rank 上重复存放。不会自行重复头的代码（例如 llama-models）必须以 n_kv_heads={shards} 构建模型。"
  beyond_metas_code: "Meta 自己的 Llama 3 代码不遵循此模型的 {features}，因此给出的 logits 会与 transformers 不同。转换回来不会有任何损失。"
  no_meta_tokenizer: "源文件夹中没有 tokenizer.model。如果加载结果的代码需要它，请从原始下载中复制。"
  no_tokenizer: "{path} 中没有 tokenizer.model，因此结果不含分词器。训练前，请从该模型的 Hugging Face 版本中复制 tokenizer.json 和 tokenizer_config.json。"
  bad_tokenizer: "无法转换 {path}（{reason}）。训练前，请从该模型的 Hugging Face 版本中复制 tokenizer.json 和 tokenizer_config.json。"
  other_tokenizer: "{path} 有 {found} 个 token，而模型有 {expected} 个，因此未转换。训练前，请从该模型的 Hugging Face 版本中复制 tokenizer.json 和 tokenizer_config.json。"
  base_tokenizer: "已转换 {path}，未附带对话模板，因为从名称 {name} 看它是基座模型。如果是对话模型，请在该文件夹名称中加入 Instruct 后重新转换。"
  chat_tokenizer: "已转换 {path} 并采用 Meta 的对话格式，因为从文件夹名称看它是对话模型。该模板不呈现工具定义和工具调用。"
  stacked_only: "transformers 只能加载专家堆叠存放的 GPT-OSS。如需用它加载此结果，请加上 --experts stacked 重新转换。"
  bad_checksum: "{path} 与 checklist.chk 中的 MD5 值不符，文件已损坏或被修改。请重新下载。如果是有意修改，请从 checklist.chk 中删除对应行。"
  title: "更改检查点的布局"

stage:
  no_classifier: "{name} 无法成为奖励模型，因为 transformers 没有为 {family} 系列提供带 score 头的文本分类器。请选择其他模型。"
  adapter_has_no_head: "适配器 {name} 属于语言模型，奖励模型无法继续训练它。请设置 create_new_adapter: true，在其上训练新的适配器。"
  reward_adapter: "适配器 {name} 属于奖励模型，只为回答打分，不生成回答。请配合 stage: rm 使用。"
  reward_model_cannot: "{name} 是奖励模型，只为回答打分，不生成回答，因此无法用于 {action}。请用 transformers 的 AutoModelForSequenceClassification 加载它。"
  reward_model_compared: "{name} 是奖励模型，只为回答打分，不生成回答。只能用 stage: rm 在偏好对上为它评分。"
  no_rewards: "{name} 是语言模型，自身不输出奖励，rm 阶段无从评分。请选择奖励模型或其他阶段。"
  reference_unused: "pref_loss: {loss} 不使用参考模型。请去掉 ref_model，或选择 sigmoid、hinge 或 ipo。"
  no_weight: "kto_chosen_weight 和 kto_rejected_weight 都是 0，学不到任何反馈。请调高其中一个。"
  one_kind_of_feedback: "所有训练行的好坏标记都相同。好回答和差回答兼有时 KTO 效果最好；请检查 kto_tag 列。"
  reference_tokenizer: "参考模型 {reference} 的词表与 {name} 不同，无法比较两者的概率。请选择分词器相同的 ref_model。"
  reference_not_finite: "参考模型对 {file} 第 {row} 行给出的概率不是有效数值。请尝试把 compute_type 设为 fp32，或换一个 ref_model。"
  reference_again: "已保存的参考对数概率缺失或与此任务不符，将重新计算。"
  no_reference: "{name} 不是在这里训练的，其参考模型未知。请指定 ref_model，或用 pref_loss: simpo 获得无需参考模型的评分。"
  dropout_off: "lora_dropout 在 {stage} 阶段不起作用：该阶段会关闭 dropout，使模型与参考模型可以比较。"
  scored_as_sft: "{dataset} 中没有适合 {stage} 阶段的行，因此按监督微调的方式评分。"
  other_vocabulary: "{base} 与 {tuned} 的词表不同，无法比较它们在纯文本上的损失。请用 --against none 分别评分。"

curve:
  pair_accuracy: "偏好对准确率"
  likelihood_accuracy: "选中回答概率更高"
  feedback_accuracy: "反馈准确率"
  reward_margin: "奖励差距"
  reward_chosen: "好回答的奖励"
  reward_rejected: "差回答的奖励"
  sft_loss: "选中回答的损失"
  kl: "与参考模型的 KL"
  perplexity: "困惑度"
  reward: "奖励"
  reward_std: "奖励的离散度"
  completion_length: "生成长度"
  cut_off_share: "被截断的比例"
  entropy: "熵"
  no_signal_share: "奖励全部相同的提示比例"
  clip_share: "被裁剪的词元比例"
  value_loss: "价值损失"
  sampler_drift: "采样器与训练器的差异"
  training: "训练"
  validation: "验证"
  cross_entropy: "交叉熵"

online:
  no_reward: "{stage} 阶段需要奖励。请把 reward_funcs 设为 FILE.py:FUNCTION 或以下之一：{known}。"
  unknown_reward: "reward_funcs 中的 {name} 不是奖励。请写 FILE.py:FUNCTION 或以下之一：{known}。"
  reward_twice: "reward_funcs 中 {name} 出现了两次。请只写一次，并在 reward_weights 中加大其权重。"
  one_weight_each: "reward_weights 有 {weights} 个数，而奖励有 {rewards} 个。请为每个奖励各给一个。"
  bad_value: "无法读取 {key}：{reason}。请更正。"
  no_such_function: "{path} 中没有函数 {name}。请在 reward_funcs 中更正名称。"
  file_in_run: "{path} 位于一次训练的文件夹中，而这种文件夹可能来自任何人，因此不会运行。请先阅读它，复制到工作区，再在 reward_funcs 中指定该副本。"
  cannot_import: "无法导入 {path}：{reason}。请修改该文件；回溯信息在训练日志中。"
  reward_failed: "奖励 {name} 在 {file} 的第 {row} 行失败：{cause}。"
  can_resume: "{reason} 之前的步已保存。请排除原因后继续训练。"
  cause.raised: "抛出了 {error}"
  cause.hung: "未在 reward_timeout（{seconds} 秒）内返回"
  cause.exited: "结束了自己的进程"
  cause.not_a_list: "返回了 {value}，而不是每个生成结果对应一个奖励的列表"
  cause.wrong_count: "为 {count} 个生成结果返回了 {returned} 个奖励"
  cause.not_a_number: "返回了 {value}，而这里需要有限的数或 None"
  needs_answers: "奖励 {name} 要与每行自己的答案比较，但这些行没有答案。请指定该列，如 columns: {{response: NAME}}，或换一个奖励。"
  calls_unreadable: "无法从 {name} 的对话模板中读回工具调用，因此奖励 tool_call 将始终为 0。请换一个模板或奖励。"
  not_a_reward_model: "reward_model 是 {name}，它是语言模型，不会给出分数。请用 stage: rm 训练一个，或把它用作 judge_model。"
  greedy: "{stage} 阶段从随机采样的回答中学习，因此 temperature 至少为 {least}。请留空。"
  raw_text: "这是原始文本，而此阶段需要提示。请把该列指定为 prompt。"
  unscored: "没有任何奖励适用于 {file} 第 {row} 行的某个生成结果。这类生成结果不会被学习，也不计入任何均值。"
  no_grade: "评审模型对 {total} 个生成结果中的 {count} 个没有给出可读的评分，它们得不到该奖励。如果数量很多，请换更强的 judge_model。"
  no_signal: "连续 {count} 批中，参与训练的生成结果与同一提示的其他结果奖励都相同，因此奖励没有教会任何东西。任务可能太难或已经学会，也可能奖励有误：请查看生成记录。"
  drift: "第 {step} 步时，采样与训练的对数概率每个词元相差 {difference}，超出了舍入误差，更新会因此有偏。请尝试 compute_type: fp32 或 layout: padded。"
  out_of_memory: "采样时内存不足。请调低 per_device_eval_batch_size 或 max_new_tokens，或设置 offload: optimizer 后继续。"
  written_teacher: "教师 {name} 是端点或词表不同，因此通过它写出的回答来教，取代行中原有的回答。lmbda 和 beta 不起作用。"
  no_usable_answers: "教师对前 {count} 条提示都没有给出可训练的回答。端点或纯文本教师无法回答含图像、视频或音频的行，会推理的教师可能需要更大的 max_new_tokens。请修改这些设置，或选择其他 teacher_model。"
  unusable_answer: "教师对 {file} 第 {row} 行没有给出可训练的回答，因此略过该行。之后的同类行不再列出。"
  open_rows_unscored: "{count} 个留出行没有可比较的答案，因此不评分。训练的验证损失会对照教师衡量它们。"
  sends_rows: "{key} 在另一台机器 {host} 上。训练会把提示发送给它；如果是评审模型，还会发送生成结果和各行的答案。"
  scored_by_reward: "{stage} 阶段的训练按其奖励评分，因此 {key} 不起作用。加上 stage=sft 可把它的回答与各行的答案比较。"

trial:
  no_rewards: "{stage} 阶段没有可试用的奖励。请把 stage 设为 grpo 或 ppo。"
  all_equal: "每个提示的所有生成结果奖励都相同，因此学不到任何东西。请加一个能给部分分数的奖励、改用更简单的提示，或先用示例微调。"
  cut_off: "{total} 个生成结果中有 {count} 个在 {limit} 个词元处被截断，其奖励针对的是未完成的回答。除非想让模型学会简短，否则请调高 max_new_tokens。"
  bad_answers: "{total} 行中有 {count} 行的数据自带答案得分很低，例如 {file} 的第 {row} 行。奖励衡量的可能不是你想要的东西。"
  prompt: "{file} 的第 {row} 行：{prompt}"
  own_answer: "[该行自带的答案] {answer}"
  cut: "{text} [被截断]"

reward:
  exact_match: {label: "完全匹配", help: "推理之后的回答与该行的答案相同。"}
  math: {label: "数学答案", help: "无论写法如何，结果与该行的答案相等。"}
  regex: {label: "正则表达式", help: "生成结果包含某个模式。"}
  json_schema: {label: "JSON Schema", help: "回答是符合 schema 的 JSON。"}
  tool_call: {label: "正确的工具调用", help: "调用的名称和参数与该行的相同。"}
  length: {label: "长度", help: "生成结果在一定词元数内结束。"}
  reasoning_format: {label: "推理格式", help: "生成结果先推理，结束推理后作答并终止。"}
  reward_model: {label: "奖励模型", help: "用偏好数据训练的模型给出的分数。"}
  judge: {label: "评审模型", help: "另一个语言模型给出的 0 到 1 的评分。"}

vision:
  limits_crossed: "{key} 小于 {low}（{least}）。请调高前者或调低后者。"
  all_frozen: "开启 {key} 后，没有可训练的部分。请关闭 freeze_vision_tower 或 freeze_multi_modal_projector。"
  only_language_model: "{name} 只用文本训练，开启 freeze_language_model 后将没有可训练的部分。请关闭它。"
  no_processor: "{name} 没有 preprocessor_config.json，因此无法接受图像或音频。请从它的来源模型复制该文件。"
  bad_processor: "{name} 的处理器设置无法使用：{reason}。请从它的来源模型复制 preprocessor_config.json。"
  no_placeholder: "{name} 的配置用词元 {id} 标记图像或音频，但其分词器没有该词元。请使用属于此模型的分词器。"
  needs_av: "读取视频和音频文件需要 PyAV：{command}"
  changed: "{file} 第 {row} 行：{name} 在数据读取之后被修改或删除。请还原它，然后恢复任务。"
  changed_in_chat: "{name} 已被修改或删除。请重新添加。"
  differs: "带图像或音频时，Tuneboard 的前向计算与模型自身的不一致，结果不可信。{reason}"
  text_only: "此模型在这里只接受文本。图像和视频需要 Qwen3.5 等视觉模型。音频需要 Qwen2-Audio 等模型。"
  no_video: "此模型接受图像，但不接受视频。"
  unreadable: "无法把 {name} 作为图像或视频读取：{reason}"
  left_out: "对话模板遗漏或重复了图像、视频或音频。"
  caption:
    image: "{name} · {tokens} 个 token"
    video: "{name} · {frames} 帧 · {tokens} 个 token"

audio:
  family: "{name} 是 {family} 类型的音频模型，Tuneboard 无法运行。请选择以下类型之一的模型：{families}。"
  other_rate: "{key} 为 {rate}，但 {name} 只接受 {own} Hz。请留空：每个文件都会重采样到模型的采样率。"
  unreadable: "无法将 {name} 读取为音频：{reason}"
  too_long: "{name} 至少长 {seconds} 秒，而此模型最多能听 {most} 秒。请把它切分成较短的片段。"
  too_short: "{name} 只有 {seconds} 秒，太短，模型无法听到。请替换它或删除该行。"
  bad_samples: "其音频必须包含 sampling_rate，以及取值在 -1 到 1 之间的 array，或每个声道一个这样的数组。"
  no_prompt: "该行有音频和文本，但没有提示。请这样指定：columns: {{prompt: '{{{audio}}}请转写。', response: {text}}}"
  not_heard: "此模型在这里不接受音频。音频需要 Qwen2-Audio 等模型。"
  no_images: "此模型接受音频，但不接受图像或视频。"
  caption: "{name} · {seconds} 秒 · {tokens} 个词元"

workspace:
  full: "{path} 所在的磁盘已满。没有丢失任何内容：请释放一些空间后重试。"
  read_only: "无法使用 {path}：{reason}。请使其可写，或将 TUNEBOARD_HOME 设为可写的文件夹。"

provenance:
  moved: "运行 {run} 起始于 {name}，但它已不在那里。如果它被移动了，请加上 {key}=NEW_PATH 重新执行命令；相同的权重在任何位置都可以使用。"
  changed: "{name} 中的权重已改变：它们不是运行 {run} 起始时的权重，因此该运行的结果对它们不成立。请恢复原来的权重，或用 {key} 指定其文件夹。"
  trained_further: "自运行 {run} 起始以来，{name} 中的权重已改变，因此该运行的结果对它们不成立。原来的权重还在：请指定 {key}={path}。"
  changed_on_hub: "自运行 {run} 起始以来，{name} 的权重已改变，因此该运行的结果对它们不成立。它使用的是提交 {commit}：请将其指定为 model_revision，或下载后用 {key} 指定其文件夹。"
  second_changed: "自运行 {run} 开始将 {name} 用作 {key} 以来，其权重已改变，因此无法继续该运行。请恢复原来的权重，或以该运行为起点开始新的运行。"
  repeat_differs: "此运行重复了之前的一次运行，但{difference}。"
  resume_differs: "运行继续进行，但{difference}。"
  other_weights: "{name} 的权重不同"
  other_data: "{name} 中的数据不同"
  other_version: "{name} 现在是 {new}，之前是 {old}"
  other_hardware: "硬件现在是 {new}，之前是 {old}"

hub:
  forbidden: "{hub} 拒绝访问 {name}（403）：{reason}。如果它需要授权，请在其页面接受许可协议。请确认 {token} 中的令牌有读取权限。"
  rate_limited: "{hub} 收到的请求过多，暂不提供 {name}（429）：{reason}。{wait}在 {token} 中提供令牌可能会提高限额。"
  wait_seconds: "请在 {seconds} 秒后重试。"
  wait_unknown: "它没有说明要等多久，请几分钟后重试。"
  names_outside: "数据集 {name} 来自模型库，却指向了不属于其自身下载内容的 {path}，因此不会读取。如需该数据，请自行在 dataset 中指定。"

job:
  crashed: "任务失败：{reason}。详情见 {log}。"
  interrupted: "任务尚未完成，其进程就被终止了。请重新开始。输出见 {log}。"
  target_in_use: "另一个任务正在写入 {path}。请等待它结束、中止它，或选择其他文件夹。"
  export_to: "到 {path} 的导出"
  reshard_to: "到 {path} 的重新分片"
  expand_to: "写入 {path} 的扩展"

lease:
  busy: "设备正被占用：{who}"
  chat: "tuneboard chat 正用它运行 {name}（进程 {pid}）。请先结束该对话。"
  dashboard: "面板的对话正用它运行 {name}（进程 {pid}）。请在那里点击“卸载”。"
  in_the_way: "任务 {name} 正在等待此设备，本命令结束后才会开始。"
  queued: "任务 {name} 正在排队，享有优先权。请等待或中止该任务。"
  running: "任务 {name} 正在使用它。请等待或停止该任务。"
  serve: "有服务正用它运行 {name}（进程 {pid}）。请先在其终端或面板中结束该服务。"
  unknown: "另一个 Tuneboard 进程正在使用它。请稍后再试。"
