# This translation is model-written.
language_name: 中文
verbatim: "{text}"
did_you_mean: "是否想用 {name}？"

field:
  model_name_or_path: {label: 模型, help: "从列表选择，或输入任意 Hugging Face 名称或文件夹。"}
  dataset: {label: 数据集, help: "选择一个或多个，或输入文件、文件夹的路径。"}
  finetuning_type: {label: 方法, help: "LoRA 只训练一个小适配器；全量微调更新所有权重，所需内存大得多。"}
  eval_dataset: {label: 留出数据集, help: "不参与训练，用于验证曲线和评分。"}
  val_size: {label: 留出比例, help: "代替留出数据集：小于 1 表示比例，否则表示行数。"}
  dataset_dir: {label: 数据文件夹, help: "存放数据文件和 dataset_info.json。"}
  columns: {label: 列对应关系, help: "指定各列的用途，例如 {{prompt: col_a, response: col_b}}。"}
  cutoff_len: {label: 单行最大长度, help: "以 token 计，不会超过模型的上下文长度。"}
  overlong: {label: 超长的行, help: "从末尾截断，或直接丢弃。"}
  max_samples: {label: 行数上限, help: "每个数据集只读取开头的若干行。"}
  mix_strategy: {label: 混合方式, help: "直接拼接，或按权重混合，直到第一个（under）或最后一个（over）数据集用完。"}
  interleave_probs: {label: 混合权重, help: "每个数据集一个，用逗号分隔；留空则相等。"}
  max_record_mb: {label: 单条记录上限, help: "单位 MiB，超过则拒绝该文件。"}
  max_record_depth: {label: 最大嵌套层数, help: "一条记录中列表和对象的层数。"}
  max_unpacked_mb: {label: 解压后大小上限, help: "单位 MiB，适用于压缩文件和工作簿。"}
  disable_shuffling: {label: 保持文件顺序, help: "否则每轮按随机种子打乱。"}
  template: {label: 对话模板, help: "留空使用模型自带的模板，plain 为简单模板，也可填 Jinja 文件路径。"}
  default_system: {label: 系统提示词, help: "用于没有系统提示词的行。"}
  enable_thinking: {label: 思考模式, help: "传给支持思考模式的模板。"}
  train_on_prompt: {label: 同时训练提示, help: "否则只训练回答。"}
  mask_history: {label: 只训练最后一个回答, help: "对话中更早的回答只作为上下文。"}
  stage: {label: 训练阶段, help: "监督微调。"}
  lora_rank: {label: LoRA 秩, help: "秩越高，能学到的越多，占用内存也越多。"}
  lora_alpha: {label: LoRA alpha, help: "更新量按 alpha 除以秩缩放；留空为秩的两倍。"}
  lora_dropout: {label: LoRA 丢弃率, help: "训练时丢弃适配器输入的比例。"}
  lora_target: {label: LoRA 作用层, help: "模块名称；all 表示输出头以外的所有线性层。"}
  additional_target: {label: 完整训练的模块, help: "与适配器一起整体训练，例如 lm_head。"}
  adapter_name_or_path: {label: 从已有适配器开始, help: "继续训练它，沿用其秩、alpha 和作用层。"}
  trust_remote_code: {label: 运行模型自带的代码, help: "仅在模型确实需要且你信任它时开启。"}
  learning_rate: {label: 学习率, help: "调度过程中的最高学习率。"}
  num_train_epochs: {label: 训练轮数, help: "遍历数据的次数。"}
  max_steps: {label: 训练步数, help: "大于 0 时取代训练轮数。"}
  global_batch_size: {label: 每步样本数, help: "留空则为批大小乘以累积步数。"}
  tokens_per_step: {label: 每步 token 数, help: "代替样本数：每一步填充到这么多 token。"}
  per_device_train_batch_size: {label: 批大小, help: "只决定每步样本数；内存取决于每次前向的 token 数。"}
  gradient_accumulation_steps: {label: 累积步数, help: "与批大小相乘。"}
  lr_scheduler_type: {label: 学习率调度, help: "学习率在训练中如何变化。"}
  warmup_steps: {label: 预热步数, help: "大于 0 时取代预热比例。"}
  warmup_ratio: {label: 预热比例, help: "学习率从 0 升到最高所占的步数比例。"}
  optim: {label: 优化器, help: "两个 AdamW 名称对应同一个融合实现。"}
  adam_beta1: {label: Adam beta 1, help: "梯度均值的衰减率。"}
  adam_beta2: {label: Adam beta 2, help: "梯度平方均值的衰减率。"}
  adam_epsilon: {label: Adam epsilon, help: "保证除法的数值稳定。"}
  weight_decay: {label: 权重衰减, help: "不作用于归一化层和偏置。"}
  max_grad_norm: {label: 梯度裁剪, help: "梯度范数的上限；0 表示不裁剪。"}
  seed: {label: 随机种子, help: "决定数据划分、顺序、适配器初始值和 dropout。"}
  packing: {label: 按 token 填充每一步, help: "把每步 token 数设为 批大小 × 累积步数 × 单行最大长度。"}
  output_dir: {label: 任务名称, help: "在页面中填写名称或 saves/ 下的文件夹；留空则按时间生成。"}
  logging_steps: {label: 记录间隔, help: "以步计；第一步和最后一步总会记录。"}
  eval_steps: {label: 验证间隔, help: "以步计；留空则全程验证五次，结束时总会验证。"}
  max_new_tokens: {label: 回答最大长度, help: "评分时生成回答的 token 上限。"}
  max_predictions: {label: 生成回答的数量, help: "从留出行中抽样，留空为全部；损失始终使用全部留出行。"}
  save_steps: {label: 检查点间隔, help: "以步计；结束和停止时也会保存。"}
  save_minutes: {label: 定时检查点, help: "距上一个检查点的分钟数；此类检查点保留最新两个。"}
  save_total_limit: {label: 保留的检查点数, help: "保留最新的几个，需要时另加最佳的一个；留空为全部。"}
  early_stopping_steps: {label: 提前停止, help: "连续这么多次验证损失没有下降就结束。"}
  load_best_model_at_end: {label: 保留最佳检查点, help: "以验证损失最低的那一步作为结果。"}
  overwrite_output_dir: {label: 覆盖, help: "删除同名旧任务的结果。"}
  devices: {label: 设备, help: "GPU 编号或 cpu；留空则使用第一块空闲的 GPU。"}
  compute_type: {label: 精度, help: "auto 会选择在该设备上可用且快的精度。"}
  layout: {label: 批次布局, help: "packed 不含填充；auto 在模型允许时使用 packed。"}
  micro_batch_tokens: {label: 每次前向的 token 数, help: "数字或 auto；只影响内存和速度，不影响结果。"}
  gradient_checkpointing: {label: 梯度检查点, help: "以时间换内存；auto 仅在需要时开启。"}
  backend: {label: 后端, help: "单进程、单设备。"}
  num_processes: {label: 进程数, help: "一个。"}
  share_prefixes: {label: 共享前缀, help: "在结果不变的前提下，样本相同的开头只计算一次。"}

section:
  basic: 模型、数据与方法
  data: 数据
  chat: 对话格式
  method: 方法细节
  training: 训练
  output: 评分与检查点
  execution: 速度与内存

choice:
  lora: LoRA
  full: 全量

expected:
  either: "{first} 或 {second}"
  greater_than: "大于 {limit} 的值"
  greater_than_equal: "不小于 {limit} 的值"
  less_than: "小于 {limit} 的值"
  less_than_equal: "不大于 {limit} 的值"
  whole_number: 整数
  number: 数字
  boolean: true 或 false
  text: 文本
  names: 一个或多个用逗号分隔的值

setting:
  invalid: "{key} 不能是 {value}。可以填写：{expected}。"
  unknown: "没有名为 {key} 的设置。{hint}"
  no_value: "--{key} 后面需要一个值。"
  stray_argument: "{word} 不是设置。请写成 --key value 或 key=value；如有配置文件，请放在最前面。"
  either: "{first} 和 {second} 不能同时设置，请清空其中一个。"
  needs: "{key} 只能配合 {other} 使用，请修改其中一个。"
  needs_held_out: "{key} 需要留出数据，请设置 val_size 或 eval_dataset。"
  without_effect: "{other} 为 {value} 时，{key} 不起作用。"
  bad_columns: "columns 不能是 {value}。请写成 {{prompt: col_a, response: col_b}} 的形式，可用的键：{roles}。"
  bad_val_size: "val_size 不能是 {value}。请填写小于 1 的比例或整数行数。"
  val_size_takes_all: "val_size {value} 会留出全部 {rows} 行。请调低它或增加数据。"
  one_weight_each: "interleave_probs 有 {weights} 个权重，但有 {datasets} 个数据集。请为每个数据集提供一个。"
  constant_has_no_warmup: "lr_scheduler_type constant 没有预热。请改用 constant_with_warmup，或把 warmup_steps 和 warmup_ratio 设为 0。"
  schedule_refused: "lr_scheduler_type 无法配合当前的 learning_rate 和预热使用：{reason}。"
  no_such_module: "{key} 指定的 {name} 在此模型中不存在。可用的有：{known}。"
  lora_refused: "无法在这些层上添加 LoRA，请修改 lora_target 或 additional_target。peft 的说明：{reason}"
  no_such_device: "devices 指定的 {name} 不可用。可选：{available}。"
  torch_sees_no_gpu: "devices 指定了 GPU，但 torch {version} 无法使用它。请安装与驱动匹配的 CUDA 版 torch，或选择 cpu。"
  no_bf16: "{device} 不支持 bf16。请把 compute_type 设为 auto 或 fp16。"
  no_checkpointing: "此模型不支持梯度检查点。请把 gradient_checkpointing 设为 auto 或 false。"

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

model:
  none_chosen: "尚未选择模型。请把 model_name_or_path 设为 Hugging Face 名称或文件夹。"
  no_such_folder: "模型 {name} 既不是已有的文件夹，也不是 Hugging Face 名称。请检查 model_name_or_path。"
  not_a_model_folder: "文件夹 {path} 中没有 {marker}。请选择包含该文件的文件夹。"
  not_found: "模型 {name} 不是本地文件夹，也无法从 Hugging Face 获取。请检查拼写和网络；私有模型需要 HF_TOKEN。"
  gated: "模型 {name} 需要授权。请在 huggingface.co 上接受其许可，然后设置 HF_TOKEN 或运行 hf auth login。"
  needs_remote_code: "模型 {name} 带有自己的代码。如果你信任它，请开启 trust_remote_code。"
  unloadable: "无法把 {name} 作为因果语言模型加载：{reason}"
  missing_weights: "{name} 缺少因果语言模型所需的 {count} 个张量，例如 {first}。请选择完整的模型。"
  adapter_mismatch: "适配器 {adapter} 与模型 {name} 不匹配。请选择训练它时所用的模型。"
  no_tokenizer: "{name} 没有分词器文件。请把它们复制到模型文件夹中。"
  no_eos: "{name} 的分词器没有结束符，回答将无法结束。请在其 tokenizer_config.json 中设置 eos_token。"
  tokenizer_mismatch: "{name} 的分词器产生了 token {id}，但模型只有 {rows} 个。请使用与模型配套的分词器。"

template:
  unknown: "template 不能是 {name}。请留空以使用模型自带的模板，或填写 plain，或填写 Jinja 文件的路径。"
  broken: "对话模板无法处理简单的对话：{reason}。请修正它，或把 template 设为 plain。"
  leaves_out_answers: "对话模板遗漏了助手的回答。请修正它，或把 template 设为 plain。"

row:
  template_refused: "对话模板拒绝了它（{reason}）"
  no_answer_rendered: "对话模板没有呈现它的任何回答"
  thumbs_down: "它的回答被标记为不好"
  too_long: "它有 {length} 个 token，超过了 cutoff_len {cutoff}"
  prompt_fills_cutoff: "它的提示占满了 cutoff_len {cutoff}，没有给回答留下空间（整行 {length} 个 token）"
  truncated: "它的 {length} 个 token 被截断到 cutoff_len {cutoff}"

data:
  no_rows: "{name} 没有任何行。请选择其他数据集。"
  no_rows_left: "{name} 的 {rows} 行都无法使用。第 {row} 行：{reason}。请修正数据或该设置。"
  rows_dropped: "{name}：{rows} 行中有 {count} 行被丢弃。首个是第 {row} 行：{reason}。"
  rows_truncated: "{name}：{rows} 行中有 {count} 行被截断。首个是第 {row} 行：{reason}。"
  rows_repaired: "{name}：{rows} 行中有 {count} 行被修复。首个是第 {row} 行：{reason}。"
  cutoff_is_context: "此模型最多读取 {cutoff} 个 token，因此以它作为 cutoff_len。"
  plain_template: "此模型没有对话模板，因此使用简单模板，回答以 {eos} 结束。"

data_warning:
  one_example_a_turn: "{name}：模板会改写之前的轮次，因此有 {count} 行的每个回答各自成为一个样本。"
  lost_system: "{name}：对话模板丢弃了 {count} 行的系统提示词。请更换模型或模板。"
  lost_tools: "{name}：对话模板丢弃了 {count} 行的工具定义。请选择支持工具的模型或模板。"
  lost_tool_calls: "{name}：对话模板丢弃了 {count} 行的工具调用，它们不会被训练。请选择支持工具的模型或模板。"
  lost_tool_results: "{name}：对话模板丢弃了 {count} 行的工具结果。请选择支持工具的模型或模板。"
  lost_reasoning: "{name}：对话模板丢弃了 {count} 行的推理内容。请选择支持思考模式的模型或模板。"
  raw_text: "{name}：有 {count} 行是纯文本而不是对话，因此其全部 token 都会被训练。"
  rejected_unused: "{name}：有 {count} 行是偏好对，只训练其中被选中的回答。"

comparison:
  differs: "其对数概率与模型自身的结果相差 {difference}"
  leaks: "打包后的样本会相互看到"
  uses: "它使用 {feature} 的方式是快速路径无法复现的"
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
  smaller_passes: "第 {step} 步内存不足，已减少每次前向的内存用量。这不改变结果。"
  out_of_memory: "设备内存不足。请调低 cutoff_len、使用 LoRA、把 gradient_checkpointing 设为 auto，或选择更小的模型。"
  stopped_early: "训练在第 {step} 步提前结束：验证损失自第 {best} 步以来没有下降。"

checkpoint:
  resumed: "已从 {name} 恢复。"
  changed: "从第 {step} 步起，{key} 为 {new}（原为 {old}）。"
  damaged: "{name} 已损坏，已改名为 {aside}。任务将从上一个检查点或从头继续。"
  result_damaged: "保存结果的 {name} 缺失或已损坏。请关闭 load_best_model_at_end 后恢复，或重新训练。"
  data_changed: "数据集 {names} 的 token 与此任务训练时的不同：数据、分词器或模板已改变。请还原它们，或用这些权重开始新任务。"
  past_the_end: "任务已到第 {step} 步，超过了 max_steps 或 num_train_epochs 现在给出的 {total} 步。请调高它。"
  best_kept: "结果取自第 {step} 步的模型，其验证损失最低。"

scoring:
  labels_too_long: "有 {count} 个参考回答长于 max_new_tokens（{limit}），无法完整匹配。请调高它以获得公平的评分。"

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

sweep:
  malformed: "参数扫描需要为每项设置给出一个取值列表，例如 {{learning_rate: [1e-4, 3e-4], lora_rank: [8, 16]}}。"
  output_dir: "不能扫描 output_dir。各任务会在同一名称后依次编号。"
  too_large: "此扫描有 {size} 个任务，上限是 {limit}。请缩短列表。"

status:
  queued: 排队中
  running: 运行中
  finished: 已完成
  stopped: 已停止
  aborted: 已中止
  failed: 失败
  interrupted: 意外中断

phase:
  starting: 正在启动
  reading: 正在读取数据
  loading: 正在加载并检查模型
  training: 正在训练
  validating: 正在验证
  saving: 正在保存
  scoring: 正在为微调前后的模型评分

metric:
  exact_match: 完全匹配
  bleu: BLEU
  rouge_l: ROUGE-L
  loss: 损失
  perplexity: 困惑度

scores:
  title: "{rows} 行留出数据上的评分"
  metric: 指标
  base: 微调前
  tuned: 微调后
  improved: ▲ 提升
  worsened: ▼ 下降
  predictions: "回答（显示 {shown} 条，共 {total} 条）"
  prompt: 提示
  label: 参考回答
  none: "没有留出任何数据，因此没有评分。请在“数据”中设置留出比例。"

command:
  webui: 启动面板。
  demo: 训练内置示例并评分。
  train: 训练模型。
  check: 报告将要训练的内容，但不训练。
  eval: 对比任务与其基座模型的评分，或为任意模型评分。
  chat: 在终端中与任务的模型对话。
  serve: 以 OpenAI 风格的 API 提供任务的模型。
  export: 导出并验证可部署的模型。
  config: 输出解析后的设置。
  runs: 列出任务。
  stop: 在下一步保存检查点后结束任务。
  abort: 立即结束任务的所有进程。
  resume: 从最新的完整检查点继续。

option:
  run: 任务的名称或文件夹。
  json: 只输出 JSON。
  detach: 把任务加入队列，输出其文件夹后返回。
  sweep: "为每种组合排一个任务，例如 '{{learning_rate: [1e-4, 3e-4]}}'。"
  host: 监听地址。非本机地址需要在 TUNEBOARD_AUTH 中设置登录信息。
  port: 端口。不指定则从 7860 起选第一个空闲端口。
  no-browser: 不打开浏览器。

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
  tagline: 微调语言模型，并看看它是否变好了。
  language: 语言
  train_tab: 训练
  data_tab: 数据
  runs_tab: 任务
  evaluate_tab: 评估
  chat_tab: 对话
  export_tab: 导出
  start: 开始
  model_folder: 此模型的本地文件夹
  model_folder_help: 代替在线仓库使用，并为此模型记住。
  free_memory: "{index}：{name}，空闲 {free}"
  configs: 已保存的配置
  config_name: 配置
  config_help: llamaboard_config/ 中的文件。输入新名称即可另存。
  save: 保存
  load: 载入
  reset: 重置
  replace_config: 已存在时替换
  config_exists: "{path} 已存在。请换一个名称，或勾选“已存在时替换”。"
  no_config_name: 请先选择或输入配置名称。
  saved: "已保存 {path}。"
  loaded: "已载入 {path}。"
  remote_code_off: "这些设置要求运行模型自带的代码。在你于“方法细节”中勾选之前，它保持关闭。"
  bad_config: "未能载入 {path}。{reason}"
  file_error: "无法读写文件：{reason}"
  command: 命令
  bash: bash
  powershell: PowerShell
  sweep: 参数扫描
  sweep_lists: 要尝试的取值
  sweep_help: "每项设置一行，例如 learning_rate: [1e-4, 3e-4]。所有组合都会加入队列。"
  start_sweep: 加入队列

view:
  empty_title: 还没有任务
  empty: "点击“开始”试用内置示例：让一个小模型学会把客服消息整理成 JSON 工单，在笔记本电脑上约需五分钟。进度、曲线和评分会显示在这里。"
  evaluate: 评估
  chat: 对话
  export: 导出
  run: 任务
  gone: 此任务已不存在。
  stop: 停止并保存
  abort: 中止
  resume: 恢复
  stopping: 将在下一步停止
  place_in_line: "在该设备的队列中排第 {place} 位"
  step: 步数
  loss: 损失
  time_left: 剩余时间
  duration: 用时
  speed: 每秒 token 数
  memory: 内存峰值
  training_loss: 训练损失
  validation_loss: 验证损失
  lr: 学习率
  grad_norm: 梯度范数
  log: 日志

runs:
  none: 还没有任务。
  hint: 勾选一个任务可查看，勾选多个可对比。
  name: 任务
  status: 状态
  model: 模型
  data: 数据
  started: 提交时间
  duration: 用时
  best: 最佳得分
  copy: 复制到表单
  continue: 用这些权重开始新任务
  download: 下载结果
  archive: 结果
  new_name: 新名称
  rename: 重命名
  delete: 删除…
  confirm_delete: 永久删除
  cancel: 取消
  delete_question: "要删除 {path} 及其模型、检查点和日志吗？此操作无法撤销。"
  no_weights: "任务 {name} 还没有保存任何权重。"
  no_result: "任务 {name} 还没有结果。请先等它完成。"
  copied: "表单已填入 {name} 的设置。"
  scores: 微调后的评分
  differences: 不同的设置
  same_settings: 这些任务的设置相同。
  too_many: "只对比最先勾选的 {limit} 个任务。"
