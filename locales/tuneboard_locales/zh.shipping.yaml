run_option:
  listing: "选项，写作 [--key value | key=value]...：\n{options}"
  run_first: "RUN 须写在选项之前"
  default_system: {label: 系统提示词, help: "留空则沿用训练时的。"}
  temperature: {label: 温度, help: "为 0 时总是选概率最高的词元，与评分时一致。"}
  top_p: {label: Top-p, help: "只在累计概率达到此值的词元中采样。"}
  max_new_tokens: {label: 回答长度上限, help: "以词元计。"}
  seed: {label: 随机种子, help: "使采样结果可以复现。"}
  compare: {label: 并排对比基座与微调模型, help: "同时显示训练起点模型的回答。"}
  devices: {label: 设备, help: "GPU 编号或 cpu。留空则与训练时相同。"}
  host: {help: "监听地址。非本机回环地址须在 TUNEBOARD_API_KEY 中设置密钥。"}
  port: {help: "端口：默认 8000，为 0 时任选一个空闲端口。"}
  export_dir: {label: 名称, help: "要写入的文件夹，必须不存在或为空。"}
  export_format: {label: 格式, help: "merged 是完整模型，adapter 只含 LoRA 权重，gguf 是供 llama.cpp 和 Ollama 使用的单个文件。"}
  infer_dtype: {label: 精度, help: "auto、bfloat16、float16 或 float32。auto 保持训练所用的精度。"}
  export_size: {label: 单个文件上限, help: "以 GB 计。更大的模型会被分片。"}
  gguf_type: {label: GGUF 类型, help: "f16 或 q8_0。q6_k、q5_k_m、q4_k_m 和 q4_0 需要 PATH 中有 llama-quantize。"}
  export_hub_model_id: {label: 仓库, help: "要上传到的 Hugging Face 仓库（owner/name），令牌取自 HF_TOKEN。新建的仓库为私有。"}

trained:
  not_training: "{name} 不是训练任务，其中没有模型。请选择训练任务。"
  none_chosen: "尚未选择任务。请先训练模型，或选择一个任务。"

borrowing:
  busy: "设备正被占用：{who}"
  running: "任务 {name} 正在使用它。请等待或停止该任务。"
  queued: "任务 {name} 正在排队，享有优先权。请等待或中止该任务。"
  chat: "tuneboard chat 正用它运行 {name}（进程 {pid}）。请先结束该对话。"
  serve: "tuneboard serve 正用它运行 {name}（进程 {pid}）。请先结束该服务。"
  dashboard: "面板的对话页正用它运行 {name}（进程 {pid}）。请在那里点击“卸载”。"
  unknown: "另一个 Tuneboard 进程正在使用它。请稍后再试。"
  in_the_way: "任务 {name} 正在等待此设备，本命令结束后才会开始。"

child:
  died: "模型进程意外结束（状态 {code}）。若无人终止它，多半是内存不足。其输出见 {log}。"
  crashed: "模型进程出错：{reason}。详情见 llamaboard_cache/ 中的 chat.log 或 export.log。"
  disk_full: "磁盘已满。请腾出空间后重试。"

chat:
  message: 消息
  placeholder: 输入消息后按回车
  send: 发送
  stop: 停止
  clear: 新对话
  unload: 卸载
  sampling: 采样与设备
  empty_title: 向微调后的模型提问
  empty: "提示词与训练时完全一致。发送第一条消息时加载模型。"
  you: 你
  not_loaded: 未加载模型。
  loading: "正在加载 {name}…"
  loaded: "{name} 已加载到 {device}。"
  own_system: "训练时的系统提示词：{text}"
  ending:
    length: 已达回答长度上限
    stopped: 已停止
  busy: "模型仍在回答，可能是在另一个窗口。请等待，或点击“停止”。"
  gave_way: "模型已卸载，以便任务 {name} 使用设备。"
  was_idle: "模型闲置 {minutes} 分钟后已卸载。下一条消息会重新加载。"
  template_refused: "对话模板拒绝了这段对话：{reason}。请修改消息或系统提示词。"
  too_long: "这段对话有 {length} 个词元，而模型最多读取 {context} 个。请缩短对话或开始新对话。"
  out_of_memory: "设备内存不足。请缩短对话、关闭与基座的对比，或换一个设备。"
  terminal_ready: "正在与 {name} 对话。输入 clear 开始新对话，输入 exit 退出。Ctrl-C 可停止回答。"
  terminal_prompt: "你："

api:
  ready: "{name} 的服务地址为 {url}（按 Ctrl-C 结束）"
  needs_key: "在 {host} 上提供服务会让任何人都能使用模型。请先把 {variable} 设为密钥，或去掉 --host。"
  cannot_listen: "服务无法监听 {host} 的端口 {port}。请换一个 --port 或 --host。"
  bad_key: "API 密钥缺失或错误。请以 Authorization: Bearer KEY 发送。"
  foreign_host: "未设置 API 密钥时，服务只响应 localhost 和回环地址。"
  not_json: "请求体必须是由有效文本组成的 JSON 对象，并以 application/json 发送。"
  too_large: "请求体超过 {limit} MiB。请减少内容。"
  unsupported: "不支持 {key}，请去掉。支持的参数有：{known}。"
  unknown_model: "这里没有名为 {name} 的模型。请使用 {served}。"
  no_messages: "{key} 必须是至少含一条消息的列表。"
  bad_message: "{key} 只能包含角色（{roles}）和文本内容。"
  bad_stream: "{key} 的用法不对。stream 取 true 或 false；stream_options 只接受 include_usage，且须开启 stream。"
  bad_limit: "{key} 必须是不小于 1 的整数。"
  bad_stop: "{key} 最多接受 {count} 段文本，每段 1 到 {length} 个字符。"

export:
  start: 导出
  abort: 中止
  hub: 上传到 Hugging Face
  name_help: "exports/ 下的新文件夹。留空则根据任务名生成。"
  format_help: "合并模型是完整模型；适配器需要配合基座模型；GGUF 供 llama.cpp 和 Ollama 使用。"
  dtype_help: "auto 保持训练所用的精度。"
  merged: 合并模型
  adapter: 适配器
  gguf: GGUF
  empty_title: 可以导出了
  empty: "导出结果会在新进程中重新加载并与训练所得模型比对，通过后才算完成。其中附带对话模板、停止词元、模型卡和 Ollama Modelfile。"
  file: 文件
  size: 大小
  phase:
    loading: 正在启动
    writing: 正在加载模型并写入文件
    verifying: 正在新进程中加载导出结果并比对
    quantizing: 正在用 llama.cpp 量化并再次比对
    uploading: 正在上传
  done: "已将 {name} 导出到 {path}"
  verified: "已在新进程中以 {type} 重新加载。对话模板和停止词元与训练时一致；{tokens} 个位置中有 {agreeing} 个的最可能词元与训练所得模型相同（平均 KL 散度 {divergence}）。"
  rounding_matters: "按同一指标，训练只让模型变化了 {effect}，因此舍入到 {type} 的误差在与基座的差异中占了很大比例。请导出更高精度的类型或适配器。"
  spaces_differ: "llama.cpp 在某些控制词元旁放置空格的方式与此模型的分词器不同，提示词会与训练时略有差异。合并模型没有这个问题。"
  window: "llama.cpp 对此模型系列不支持滑动窗口，因此文件的上下文长度为一个窗口，即 {window} 个词元。"
  uploaded: "已上传到 {url}"
  aborted: 导出已中止，没有留下任何文件。
  upload_aborted: 上传已中止。导出结果本身是完整的。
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
  no_token: "上传需要有写权限的 Hugging Face 令牌。请在启动 Tuneboard 之前设置 HF_TOKEN。"
  hub_unreachable: "无法检查仓库 {name}：{reason}。请检查 HF_TOKEN 和网络连接。"
  repository_in_use: "仓库 {name} 中已有模型，导出不会覆盖。请换一个 export_hub_model_id。"
  upload_failed: "上传到 {name} 失败：{reason}。完整的导出结果在 {path}，可用 hf upload 上传。"

card:
  origin: "使用 Tuneboard 从 {base} 微调而来。基座模型和数据的许可证依然适用。"
  use: 用法
  scored_before: 这些是任务自身权重在贪心解码下的得分。
  verification: 验证
  settings: 训练设置
  setting: 设置
  value: 值
  adapter_base: "请替换为基座模型的文件夹或它在 Ollama 中的名称。"
  no_go_template: "没有 TEMPLATE：此对话模板无法简单地改写为 Ollama 的模板语言。请检查 Ollama 生成的提示词。"
  use_merged: |
    ```python
    from transformers import pipeline

    chat = pipeline("text-generation", "{location}")
    print(chat([{{"role": "user", "content": "Hello"}}], do_sample=False)[0]["generated_text"][-1]["content"])
    ```
  use_adapter: |
    ```python
    from peft import AutoPeftModelForCausalLM
    from transformers import AutoTokenizer, GenerationConfig

    model = AutoPeftModelForCausalLM.from_pretrained("{location}")
    model.base_model.model.generation_config = GenerationConfig.from_pretrained("{location}")
    tokenizer = AutoTokenizer.from_pretrained("{location}")
    ```
  use_gguf: |
    ```sh
    llama-server --model {file} --jinja --temp 0
    ollama create my-model --file Modelfile
    ```
