unusable:
  template_refused: "对话模板拒绝了这一行（{reason}）。"
  no_answer_rendered: "对话模板没有呈现它的任何回答。"
  thumbs_down: "它的回答被标记为不好。"
  too_long: "它有 {length} 个 token，超过了 cutoff_len {cutoff}。"
  prompt_fills_cutoff: "在 cutoff_len {cutoff} 之内，它的提示没有给回答留下空间（该行有 {length} 个 token）。"
  truncated: "它的 {length} 个 token被截断到 cutoff_len {cutoff}。"

account:
  no_rows_left: "{name} 的 {rows} 行都无法使用。{file} 第 {row} 行：{reason}请修正数据或该设置。"
  rows_dropped: "{name}：{rows} 行中有 {count} 行被丢弃。第一处是 {file} 第 {row} 行：{reason}"
  rows_truncated: "{name}：{rows} 行中有 {count} 行被截断。第一处是 {file} 第 {row} 行：{reason}"
  rows_repaired: "{name}：{rows} 行中有 {count} 行被修复。第一处是 {file} 第 {row} 行：{reason}"
  mixing_leaves_out: "按这些权重混合后，{rows} 个训练行中有 {count} 行不会被使用。将 mix_strategy 设为 interleave_over 可全部使用。"
  changed_while_read: "{name} 在读取过程中发生了变化。请等写入完成后重试。"
  template_leaves_out_prompts: "对话模板遗漏了用户的提示。请修正模板，或将 template 设为 plain。"

data_warning:
  thinking_off: "{name}：enable_thinking 已关闭，因此 {count} 行中的推理内容不参与训练。"

preflight:
  duplicates: "有 {count} 个训练行与其他行重复，因此会被多次计入。例如 {file} 第 {row} 行与 {first_file} 第 {first_row} 行相同。若非有意，请删除。"
  overlap: "{rows} 个留出行中有 {count} 行也出现在训练数据中（例如 {file} 第 {row} 行），得分会因此偏高。请从其中一侧删除。"
  much_truncation: "{rows} 行中有 {count} 行超过 {cutoff} 个 token，将被截断或丢弃。{needed} 个 token 可容纳 95% 的行：若模型允许，请调高 cutoff_len，或缩短这些行。"
  unlearned_end: "回答以 {token} 结尾，但它不是此模型自己的结束 token。如果这是基座模型，它从未学过该 token，LoRA 也无法教会它，回答将不会停止。请将 template 设为 plain、改用指令模型，或把 lm_head 加入 additional_target。"
  few_steps: "本次训练只有 {steps} 步，太少，学不到多少东西。请增加数据、调高 num_train_epochs 或 max_steps，或减小每步的大小。"
  memory_remedy: "本次训练约需 {needed} 内存，而设备只有 {available}。改用 {changes} 即可容纳。"
  memory_hopeless: "本次训练约需 {needed} 内存，而设备只有 {available}。请选择更小的模型或更大的设备。"
  memory_unknown: "无法估计此模型所需的内存（{reason}）。这不影响训练。"
  dump_unwritable: "无法写入 {path}：{reason}。请为 --dump 指定其他路径。"
  dump_over_input: "{path} 是正在检查的文件之一。请为 --dump 指定其他路径。"
  no_such_example: "没有第 {number} 个样本。请在 1 到 {count} 之间选择。"
  crashed: "检查失败：{reason}。详情见 {log}。"
  ended: "检查进程没有给出结果就结束了。详情见 {log}。"

report:
  reading: "正在读取并分词"
  rows_unit: " 行"
  rows_read: 读取行数
  rows_kept: 保留
  rows_dropped: 丢弃
  rows_truncated: 截断
  held_out_rows: 留出
  tokens: 每轮 token 数
  trained_tokens: 其中参与训练
  total_steps: 步数
  memory: 内存峰值
  memory_of: "约 {needed}，共有 {available}"
  lengths: 各行长度（token）
  cutoff: "截断长度 {cutoff}"
  example: "样本 {number}/{count}：{file} 第 {row} 行，{tokens} 个 token，其中 {trained} 个参与训练"
  example_held_out: 留出
  marked_by_brackets: "参与训练的 token 位于 [[ ]] 之内。"
  marked_by_colour: "参与训练的 token 已高亮。"
  omitted: "……另有 {count} 个 token……"
  problems: "有问题的行（{shown}/{total}）"
  problem: "{file} 第 {row} 行，{action}：{reason}"
  warning: "警告：{text}"
  file: 文件
  row: 行
  action: 处理
  reason: 原因
  dropped: 已丢弃
  truncated: 已截断
  repaired: 已修复

option:
  dump: 将每个保留的样本及其 token 编号和标签写入此 JSONL 文件。
  example: 要显示的样本编号。默认为第一个。

data_tab:
  upload: 上传数据
  check: 检查数据
  formats: "JSON、JSONL、CSV、TSV、xlsx、Parquet、Arrow 或文本，可用 gzip 压缩；最大 {limit} MB。更大的文件请直接把路径填作数据集。"
  saved: "已保存为 {path}，并选作数据集。"
  not_data: "{name} 不是数据文件。可读取以下扩展名（其后也可带 .gz）：{suffixes}。"
  is_info: "{name} 是数据集清单，而不是数据集。请手动把它复制到数据文件夹。"
  columns: "{name} 的列"
  more_columns: 更多列
  again: 重新检查
  start: 开始训练
  starting: 正在加载分词器……
  reading: "正在读取并分词：{rows} 行……"
  previous: 上一个
  next: 下一个
  number: 样本编号
  choose_columns: "无法确定 {file} 各列的用途。{cause}请在左侧选择提示列和回答列。"
  role:
    prompt: 提示
    response: 回答
    query: 附加到提示
    system: 系统提示
    messages: 完整对话
    history: 历史轮次
    tools: 工具
    chosen: 选中的回答
    rejected: 被拒的回答
    kto_tag: 赞或踩
