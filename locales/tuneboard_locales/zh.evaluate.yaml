field:
  predict_with_generate: {label: 训练时为回答评分, help: "每次验证时也生成回答并绘制其得分。更慢，但不改变学到的内容。"}
  per_device_eval_batch_size: {label: 同时生成的回答数, help: "一次最多生成这么多条；留空为 64。越少越省内存。"}

option:
  eval_run: 运行的名称或文件夹、检查点或模型。
  against: "对比对象：另一个运行、检查点或模型，或 none。默认为该运行的基座模型。"
  forgetting_dataset: 与训练数据不同的第二个数据集，用来查看遗忘了什么。
  eval_temperature: 大于 0 时按此温度采样回答。默认使用贪心解码。

metric:
  accuracy: 准确率
  macro_f1: 宏平均 F1
  choice_accuracy: 选择题
  json_valid: JSON 合法率
  field_accuracy: JSON 字段
  token_f1: 词级 F1
  chrf: chrF
  rouge_1: ROUGE-1
  rouge_2: ROUGE-2
  token_accuracy: 词元准确率

evaluation:
  nothing_chosen: "尚未选择评估对象。请指定运行、检查点或模型。"
  not_trained: "{name} 不是训练运行，其中没有模型。请选择训练出模型的运行。"
  no_rows: "{name} 没有留出数据。请用 eval_dataset 指定要评分的数据。"
  weights_are_given: "{name} 自带权重，不能同时指定 {key}。请去掉其中一个。"
  holds_a_model: "output_dir {path} 中有训练运行或模型，评估不会覆盖它。请另选一个，或不填。"
  no_plan: "{path} 缺失或已损坏。请重新发起评估。"
  without_effect: "这些设置对评估没有作用：{keys}。"
  trained_on: "{dataset} 的 {rows} 行中有 {count} 行也在 {name} 的训练数据里，因此其得分偏高。"
  training_data_changed: "{name} 的训练数据在训练之后有改动，评分数据中可能含有它学过的行。"
  training_data_unreadable: "无法检查 {name} 是否在这些行上训练过。{reason}"
  other_tokens: "{base} 与 {tuned} 把 {dataset} 的回答切成不同的词元，因此损失、困惑度和词元准确率无法比较，只给出后者的值。两个模型各用自己的分词器和模板作答。"
  row_unusable: "无法在 {file} 的第 {row} 行上比较 {name}：{reason}。请删除该行，或改与其他模型比较。"
  plug_in_failed: "指标 {name} 出错，已略去：{reason}"
  plug_in_name: "指标 {name} 的名称已被占用，已略去。请重命名其入口点。"
  out_of_memory: "设备内存不足。请降低 cutoff_len 或 max_new_tokens，或选择内存更大的设备。"
  no_predictions: "此运行没有可下载的回答。"

report:
  difference: 差值
  interval: 95% 区间
  verdict: 结论
  other: 对比对象
  field: "字段 {name}"
  bleu: "BLEU（{tokenizer}）"
  points: "{value} 个百分点"
  range: "{low} 至 {high}"
  title: "{dataset} 的 {rows} 行上的得分"
  forgetting: "遗忘情况：{dataset} 的 {rows} 行"
  sample: "其中 {count} 行生成了回答。"
  models: "{tuned} 对比 {base}"
  confusion: "{side}：行为期望标签，列为回答"
  no_label: （都不是）
  shares: 验证回答的正确比例
  overlaps: 验证回答的重合度
  better: 更好
  worse: 更差
  unclear: 行数太少，无法判断
  same: 没有差别

evaluate:
  model: 运行、检查点或模型
  dataset: 评分数据
  dataset_help: 留空则使用该运行的留出数据。
  against: 对比对象
  against_help: 它的基座模型、另一个运行，或输入任意模型。
  own_base: 它的基座模型
  nothing: 不对比
  more: 更多
  forgetting: 检查遗忘的数据集
  forgetting_help: 与训练数据不同的数据，评分方式相同。
  temperature: 温度
  temperature_help: 留空则使用贪心解码。
  predictions_help: 抽样的行数。留空时，该运行自己的数据沿用其设置，其他数据则全部回答。
  as_in_run: 留空则与该运行相同。
  start: 评估
  empty_title: 还没有评分
  empty: 选择运行或模型，然后点击“评估”。得分以及它与基座模型的回答对照会显示在这里。
  show: 显示
  all: 全部回答
  improved: 变好
  regressed: 变差
  second: 遗忘数据集
  previous: 上一页
  next: 下一页
  download: 下载 CSV
  file: 回答
  page: "第 {first} 至 {last} 条回答，共 {total} 条"
  no_match: 没有这类回答。
