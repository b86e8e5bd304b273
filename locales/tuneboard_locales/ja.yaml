# This translation is model-written.
language_name: "日本語"
verbatim: "{text}"
did_you_mean: "{name} の誤りではありませんか？"

field:
  model_name_or_path: {label: "モデル", help: "選択するか、Hugging Face の名前またはフォルダーを入力します。"}
  dataset: {label: "データセット", help: "1 つ以上選択するか、ファイルやフォルダーのパスを入力します。"}
  finetuning_type: {label: "手法", help: "LoRA と OFT は小さなアダプターを、Freeze は一部の層を学習します。フルはすべての重みを更新し、はるかに多くのメモリを使います。"}
  eval_dataset: {label: "検証データセット", help: "学習には使いません。検証曲線とスコアの算出に使います。"}
  val_size: {label: "検証データの割合", help: "検証データセットの代わりに、1 未満の割合か行数を指定します。"}
  dataset_dir: {label: "データフォルダー", help: "データファイルと dataset_info.json の置き場所。"}
  columns: {label: "列", help: "独自の対応を持たないデータセットの列と役割の対応。例: {{prompt: col_a, response: col_b}}"}
  cutoff_len: {label: "コンテキスト長", help: "トークン数。モデルのコンテキスト長が上限です。"}
  overlong: {label: "長すぎる行", help: "末尾を切り詰めるか、除外します。"}
  max_samples: {label: "行数の上限", help: "各データセットの先頭の行だけを読み込みます。"}
  mix_strategy: {label: "混合方法", help: "データセットを連結するか、どれか (under) またはすべて (over) を使い切るまで重みに応じて混合します。once では各行を 1 回ずつ使います。"}
  interleave_probs: {label: "混合の重み", help: "データセットごとに 1 つ、カンマ区切りで。空欄なら均等です。"}
  max_record_mb: {label: "レコードの最大サイズ", help: "MiB 単位。これを超えるレコードのあるファイルは読み込みません。"}
  max_record_depth: {label: "ネストの上限", help: "1 レコード内のリストとオブジェクトの階層数。"}
  max_unpacked_mb: {label: "展開後の最大サイズ", help: "MiB 単位。圧縮ファイルとブックが対象です。"}
  tokenized_path: {label: "保存済みトークン", help: "フォルダー。新規または空ならトークンを保存し、そうでなければ中のトークンで学習します。"}
  streaming: {label: "データをストリーミング", help: "学習しながら行を読みます。ダウンロードもトークンキャッシュも行いません。max_steps が必要です。"}
  buffer_size: {label: "シャッフルバッファー", help: "一度にトークン化してシャッフルするサンプル数。"}
  disable_shuffling: {label: "ファイルの順序を維持", help: "オフなら、シードに基づいてエポックごとにシャッフルします。"}
  template: {label: "チャットテンプレート", help: "空欄ならモデル付属のもの、plain なら簡易形式。LLaMA-Factory の名前や Jinja ファイルのパスも使えます。"}
  default_system: {label: "システムプロンプト", help: "指定のない行に使います。"}
  enable_thinking: {label: "思考モード", help: "オフにすると回答から推論を除き、テンプレートにもそう伝えます。auto はオンですが、ここでオフのまま学習したモデルではオフです。"}
  train_on_prompt: {label: "プロンプトも学習", help: "オフなら回答だけを学習します。"}
  mask_history: {label: "最後の回答のみ学習", help: "それより前の回答は文脈としてのみ使います。"}
  stage: {label: "目的", help: "各行から何を学ぶか。sft は回答を、pt は生のテキストをまねます。dpo は採用と不採用の回答の組から、kto は良し悪しの付いた回答から学びます。rm は回答を採点するモデルを学習します。grpo と ppo はモデル自身の回答を報酬で改善し、distill は教師モデルから学びます。"}
  lora_rank: {label: "LoRA ランク", help: "大きいほど多くを学習でき、メモリも多く使います。"}
  lora_alpha: {label: "LoRA alpha", help: "更新量は alpha ÷ ランク倍になります。空欄ならランクの 2 倍です。"}
  lora_dropout: {label: "LoRA ドロップアウト", help: "学習時にアダプターの入力を落とす割合。"}
  lora_target: {label: "LoRA の対象層", help: "モジュール名。all ならヘッド以外のすべての線形層です。"}
  additional_target: {label: "フル学習するモジュール", help: "アダプターとは別に全体を学習します。例: lm_head"}
  adapter_name_or_path: {label: "開始時のアダプター", help: "続けて学習するアダプターのフォルダーかハブ上の名前。カンマ区切りで複数指定すると、最後のものを学習し、残りは凍結します。"}
  trust_remote_code: {label: "モデル独自のコードを実行", help: "それを必要とする、信頼できるモデルにのみ使ってください。"}
  learning_rate: {label: "学習率", help: "スケジュール中の最大値。auto にすると、規則と短い試行で選びます。"}
  num_train_epochs: {label: "エポック数", help: "データを何周するか。"}
  max_steps: {label: "ステップ数", help: "0 より大きいとエポック数より優先されます。"}
  global_batch_size: {label: "バッチサイズ", help: "空欄ならバッチサイズ × 勾配累積ステップ数です。"}
  tokens_per_step: {label: "トークン数/ステップ", help: "サンプル数の代わりに、各ステップをこのトークン数まで詰めます。"}
  per_device_train_batch_size: {label: "デバイスごとのバッチサイズ", help: "ステップあたりのサンプル数だけを決めます。メモリ使用量はマイクロバッチのトークン数で決まります。"}
  gradient_accumulation_steps: {label: "勾配累積ステップ数", help: "バッチサイズに掛けられます。"}
  lr_scheduler_type: {label: "スケジュール", help: "学習率の変化のさせ方。"}
  warmup_steps: {label: "ウォームアップステップ数", help: "0 より大きいとウォームアップの割合より優先されます。"}
  warmup_ratio: {label: "ウォームアップの割合", help: "学習率を 0 から上げていくステップの割合。"}
  optim: {label: "オプティマイザー", help: "2 つの AdamW はどちらも同じ fused AdamW です。adamw_8bit、adafactor、muon は保持する状態が少なめです。"}
  adam_beta1: {label: "Adam beta 1", help: "勾配の移動平均の減衰率。"}
  adam_beta2: {label: "Adam beta 2", help: "勾配の二乗の移動平均の減衰率。"}
  adam_epsilon: {label: "Adam epsilon", help: "除算を安定させます。"}
  weight_decay: {label: "重み減衰", help: "正規化層、バイアス、ゲインには適用しません。"}
  max_grad_norm: {label: "勾配クリッピング", help: "勾配ノルムの上限。0 で無効になります。"}
  seed: {label: "シード", help: "データの分割と順序、アダプターの初期値、ドロップアウトを固定します。"}
  packing: {label: "トークン数でステップを構成", help: "ステップあたりのトークン数を、バッチサイズ × 勾配累積ステップ数 × 行の最大長にします。"}
  output_dir: {label: "ラン名", help: "この画面では、名前か saves/ 配下のフォルダー。空欄なら時刻から生成します。"}
  logging_steps: {label: "ログ間隔", help: "ステップ数、ラン全体に対する 1 未満の割合、または epoch。最初と最後のステップは必ず記録します。"}
  eval_steps: {label: "検証間隔", help: "ステップ数、ラン全体に対する 1 未満の割合、または epoch。空欄ならラン中に 5 回。終了時は必ず検証します。"}
  max_new_tokens: {label: "回答の最大長", help: "採点用に回答を書くときのトークン数。空欄なら期待される回答に合わせます。grpo、ppo、distill では学習に使う生成文も制限し、空欄なら 512、ppo では 1024 です。"}
  num_beams: {label: "ビーム数", help: "1 より大きいと、採点と予測の回答をビームサーチで生成します。時間がかかります。"}
  length_penalty: {label: "長さペナルティ", help: "ビームの対数確率を長さのこの値乗で割ります。大きいほど長い回答が選ばれやすくなります。"}
  max_predictions: {label: "生成する回答数", help: "検証データから抽出する行数。空欄なら全行です。損失は常に全行で計算します。"}
  save_steps: {label: "チェックポイント間隔", help: "ステップ数、ラン全体に対する 1 未満の割合、または epoch。auto は 500 で、保存が遅い場合は回数を減らします。終了時と停止時にも保存します。"}
  save_minutes: {label: "チェックポイント間隔 (分)", help: "前回の保存からの分数。auto は 10 で、保存が遅い場合は長くなります。この方法で保存した最新の 2 つを残します。"}
  save_total_limit: {label: "残すチェックポイント数", help: "新しいものから残し、必要なら最良のものも残します。空欄ならすべて残します。"}
  early_stopping_steps: {label: "早期終了", help: "検証でこの回数続けて損失が下がらなければ終了します。"}
  load_best_model_at_end: {label: "最良のチェックポイントを採用", help: "検証損失が最小のステップを結果にします。"}
  overwrite_output_dir: {label: "上書き", help: "同名の過去のランの結果を削除します。"}
  devices: {label: "デバイス", help: "使う GPU の番号、または cpu。空欄なら先に空いたものを使います。"}
  compute_type: {label: "精度", help: "auto はデバイスで正しく高速に動くものを選びます。"}
  layout: {label: "レイアウト", help: "パッキングするとパディングがなくなります。auto はモデルが対応していればパッキングします。"}
  micro_batch_tokens: {label: "トークン数/マイクロバッチ", help: "数値または auto。メモリと速度に影響します。ドロップアウト、8 ビットの重み、MoE の負荷分散損失を使う場合を除き、更新は変わりません。"}
  gradient_checkpointing: {label: "勾配チェックポインティング", help: "メモリを節約する代わりに遅くなります。auto は必要なときだけ有効にします。"}
  backend: {label: "バックエンド", help: "複数プロセスの場合、auto はモデルが 1 デバイスに収まれば DDP、収まらなければ FSDP2 です。"}
  num_processes: {label: "プロセス数", help: "マシン 1 台あたり。空欄なら選択した GPU ごとに 1 つ、未選択なら 1 です。"}
  share_prefixes: {label: "プレフィックスを共有", help: "結果が厳密に同じになる場合、サンプル間で共通の先頭部分を 1 回だけ計算します。"}
  compile_kernels: {label: "カーネルをコンパイル", help: "正規化、回転埋め込み、ゲート付き活性化、損失をコンパイルします。auto は、計測して見合う場合にだけ行います。"}
  predict_with_generate: {label: "学習中に回答を評価", help: "検証のたびに回答も生成し、スコアをプロットします。遅くなりますが、学習内容は変わりません。"}
  per_device_eval_batch_size: {label: "同時生成数", help: "同時に生成する回答数の上限。空欄なら 64。少ないほど省メモリです。"}
  use_rslora: {label: "ランク安定化 LoRA", help: "更新量を alpha ÷ ランクの平方根倍にします。高ランクで有効です。"}
  use_dora: {label: "DoRA", help: "重みの各行の大きさも学習します。遅くなりますが、低ランクでは性能が上がることが多いです。"}
  pissa_init: {label: "PiSSA 初期化", help: "各重みの上位の特異値でアダプターを初期化します。ランクが 2 倍の通常の LoRA として保存されます。"}
  pissa_iter: {label: "PiSSA の反復回数", help: "高速特異値分解の反復回数。-1 は厳密に分解しますが低速です。"}
  oft_rank: {label: "OFT ブロック数", help: "各層の回転ブロックの数。これかブロックサイズの一方を 0 にします。"}
  oft_block_size: {label: "OFT ブロックサイズ", help: "各回転ブロックの幅。これかブロック数の一方を 0 にします。"}
  oft_target: {label: "OFT の対象層", help: "対象の層の名前をカンマ区切りで。all ならヘッド以外のすべての線形層です。"}
  module_dropout: {label: "OFT ドロップアウト", help: "学習の順伝播ごとに外す回転ブロックの割合。"}
  create_new_adapter: {label: "新しいアダプターを重ねる", help: "指定したアダプターを凍結し、その上に新しいものを学習します。保存されるアダプターにはそれらも含まれます。"}
  quantization_bit: {label: "量子化", help: "4 か 8 でベースモデルをそのビット数で保持します (QLoRA)。省メモリですが遅くなります。空欄なら量子化しません。"}
  quantization_type: {label: "4 ビットの形式", help: "正規分布に従う重みには nf4 が最適です。"}
  double_quantization: {label: "二重量子化", help: "スケールも量子化し、重み 1 つあたり約 0.4 ビット節約します。"}
  freeze_trainable_layers: {label: "学習する層数", help: "最後の N 層を学習します。負の値なら最初の N 層です。LLaMA Pro では追加したブロックの数です。"}
  use_llama_pro: {label: "LLaMA Pro", help: "モデルタブの「拡張」または tuneboard expand で追加したブロックだけを学習します。"}
  freeze_trainable_modules: {label: "層内の学習対象", help: "mlp や self_attn などをカンマ区切りで。または all。"}
  freeze_extra_modules: {label: "その他の学習対象", help: "embed_tokens、norm、lm_head など層の外のモジュールをカンマ区切りで。"}
  add_tokens: {label: "追加トークン", help: "語彙に追加するトークンをカンマ区切りで。埋め込みとヘッドも学習されます。"}
  add_special_tokens: {label: "追加の特殊トークン", help: "追加トークンと同様ですが、特殊トークンとして扱われ、デコード時に除外できます。"}
  resize_vocab: {label: "語彙サイズを調整", help: "トークナイザーの全トークン分の行をモデルに用意し、埋め込みとヘッドを学習します。トークンを追加すると自動で有効になります。"}
  rope_scaling: {label: "RoPE スケーリング", help: "行の最大長がコンテキスト長を超える場合、収まるようにモデルの位置を引き伸ばします。"}
  neftune_noise_alpha: {label: "NEFTune ノイズ", help: "学習中、この大きさのノイズを埋め込みに加えます。通常は 5。空欄なら加えません。"}
  moe_aux_loss_coef: {label: "エキスパートの負荷分散", help: "MoE の負荷分散損失の重み。空欄なら無効です。"}
  hub_name: {label: "モデルハブ", help: "フォルダー以外のモデルの取得元。auto は、USE_MODELSCOPE_HUB、USE_OPENMIND_HUB、LlamaBoard のユーザー設定で指定がなければ Hugging Face です。"}
  model_revision: {label: "モデルのバージョン", help: "ハブ上のブランチ、タグ、またはコミット。フォルダーのバージョンは 1 つだけです。"}
  cache_dir: {label: "ダウンロード先", help: "ダウンロードしたモデルの保存先。空欄ならハブの通常のキャッシュです。"}
  report_to: {label: "トラッカー", help: "曲線とスコアを tensorboard、wandb、mlflow にも送ります (カンマ区切り)。all はインストール済みのものすべてです。"}
  run_name: {label: "トラッカーでの名前", help: "Weights & Biases と MLflow でのラン名。空欄ならフォルダー名です。"}
  zero_stage: {label: "ZeRO ステージ", help: "2 は勾配とオプティマイザーの状態を、3 は重みも分割します。選択すると DeepSpeed を使います。"}
  deepspeed: {label: "DeepSpeed ファイル", help: "独自の JSON 設定。auto の値は自動で補われます。"}
  offload: {label: "オフロード", help: "optimizer、weights、activations から選びます。デバイスのメモリを節約する代わりに遅くなります。"}
  offload_to: {label: "オフロード先", help: "auto は、GPU があればホストメモリ、なければディスクです。"}
  nnodes: {label: "マシン数", help: "すべてのマシンから同じパスでワークスペースが見える必要があります。"}
  node_rank: {label: "このマシンの番号", help: "0 から数えます。マシン 0 がランを管理します。"}
  master_addr: {label: "先頭マシンのアドレス", help: "他のマシンから到達できるアドレス。"}
  master_port: {label: "先頭マシンのポート", help: "各マシンの接続先ポート。"}
  rdzv_id: {label: "ランデブー名", help: "指定すると、torchrun の c10d ランデブーでマシン同士が接続します。"}
  ray_num_workers: {label: "Ray のワーカー数", help: "2 以上にすると実行は Ray に送られ、各ワーカーが GPU を 1 つ使います。"}
  ray_init_kwargs: {label: "Ray のオプション", help: "{{address: auto}} など、ray.init のキーワードです。指定すると、ワーカーが 1 つでも Ray に送られます。"}
  ddp_timeout: {label: "ハング判定時間", help: "秒単位。複数プロセスでこの時間進捗がないと、ランは失敗します。"}
  tensor_model_parallel_size: {label: "テンソル並列", help: "各層の行列を分担するプロセス数。1 台のマシン内に収めるのが最適です。"}
  pipeline_model_parallel_size: {label: "パイプライン並列", help: "連続する層を均等に分担するプロセス数。"}
  context_parallel_size: {label: "コンテキスト並列", help: "各行のトークンを分担するプロセス数。長い行向けです。"}
  expert_model_parallel_size: {label: "エキスパート並列", help: "MoE モデルで各層のエキスパートを分担するプロセス数。"}
  sequence_parallel: {label: "シーケンス並列", help: "テンソル並列時に、行列間のアクティベーションも分割してメモリを節約します。"}
  use_distributed_optimizer: {label: "分散オプティマイザー", help: "fp32 の重みとオプティマイザーの状態をレプリカ間で分割し、メモリを節約します。"}
  overlap_grad_reduce: {label: "勾配集約のオーバーラップ", help: "最後の逆伝播の実行中に、レプリカの勾配を合計します。"}
  overlap_param_gather: {label: "重み収集のオーバーラップ", help: "次の順伝播の間に、更新された重みを集めます。勾配集約もオーバーラップします。"}
  fp8: {label: "FP8", help: "行列積を 8 ビットで計算します。Transformer Engine と、Ada、Hopper 以降の GPU が必要です。"}
  mtp_num_layers: {label: "マルチトークン予測", help: "1 つずつ先のトークンの予測を学ぶ追加の層。学習時にのみ役立ちます。"}
  mtp_loss_scaling_factor: {label: "マルチトークン予測の重み", help: "主損失に対する、追加の層の平均損失の重み。"}
  momentum: {label: "モメンタム", help: "0 は単純な SGD。通常は 0.9 です。"}
  nesterov: {label: "Nesterov モメンタム", help: "0 より大きいモメンタムが必要です。"}
  use_galore: {label: "GaLore", help: "各行列の勾配を低ランクに射影し、その分のオプティマイザー状態だけを保持します。"}
  use_apollo: {label: "APOLLO", help: "低ランク射影から求めた係数で各行列の勾配を拡縮するため、状態が少なくて済みます。"}
  galore_target: {label: "GaLore の対象層", help: "線形層の名前の一部をカンマ区切りで指定します。all は出力ヘッド以外のすべてです。"}
  galore_rank: {label: "GaLore のランク", help: "射影後の勾配のランク。大きいほどオプティマイザー状態が増えます。"}
  galore_update_interval: {label: "GaLore の射影の更新間隔", help: "このステップ数ごとに射影を作り直します。"}
  galore_proj_type: {label: "GaLore の射影方向", help: "std は行列の短い辺を、left は行を、right は列をランクまで縮めます。"}
  galore_layerwise: {label: "層ごとの GaLore", help: "逆伝播中に各重みを更新し、勾配を解放します。1 ステップは 1 台のデバイス上の 1 マイクロバッチになり、クリッピングは行いません。"}
  apollo_target: {label: "APOLLO の対象層", help: "線形層の名前の一部をカンマ区切りで指定します。all は出力ヘッド以外のすべてです。"}
  apollo_rank: {label: "APOLLO のランク", help: "射影後の勾配のランク。大きいほどオプティマイザー状態が増えます。"}
  apollo_update_interval: {label: "APOLLO の射影の更新間隔", help: "このステップ数ごとに射影を作り直します。"}
  apollo_proj_type: {label: "APOLLO の射影方向", help: "std は行列の短い辺を、left は行を、right は列をランクまで縮めます。"}
  apollo_layerwise: {label: "層ごとの APOLLO", help: "逆伝播中に各重みを更新し、勾配を解放します。1 ステップは 1 台のデバイス上の 1 マイクロバッチになり、クリッピングは行いません。"}
  galore_scale: {label: "GaLore のスケール", help: "射影される行列の更新量に掛けます。"}
  apollo_scale: {label: "APOLLO のスケール", help: "この平方根を、射影される行列の更新量に掛けます。"}
  apollo_proj: {label: "APOLLO の射影方法", help: "random はほとんどコストがかかりません。svd は勾配の主方向に沿います。"}
  apollo_scale_type: {label: "APOLLO の拡縮単位", help: "チャネルごとに 1 つ、またはテンソル全体で 1 つの係数です。"}
  use_badam: {label: "BAdam", help: "モデルの一部ずつ学習し、その部分の勾配と状態だけを保持します。"}
  badam_mode: {label: "BAdam の分け方", help: "layer は 1 ブロックずつ、ratio は各重みの一部ずつ学習します。"}
  badam_switch_mode: {label: "BAdam のブロック順", help: "ブロックを学習する順序。fixed は同じブロックにとどまります。"}
  badam_switch_interval: {label: "BAdam のブロックごとのステップ数", help: "1 つのブロックを続けて学習するステップ数。-1 では切り替えません。"}
  badam_start_block: {label: "BAdam の開始ブロック", help: "学習するブロックの中で 0 から数えます。空欄なら順序で決まります。"}
  badam_update_ratio: {label: "BAdam の更新割合", help: "各重みのうち一度に学習する割合。100 ステップずつ続きます。"}
  badam_mask_mode: {label: "BAdam のマスク", help: "学習する要素を隣り合わせにするか、重み全体に散らすかを選びます。"}
  use_adam_mini: {label: "Adam-mini", help: "行またはアテンションヘッドごとに 2 次モーメントを 1 つだけ持つ AdamW で、状態が半分になります。"}
  muon_momentum: {label: "Muon モメンタム", help: "隠れ層の行列用。それ以外は AdamW で学習します。"}
  decoder_weight_decay: {label: "デコーダーの重み減衰", help: "タワーやエンコーダーがある場合の、言語モデルとそのヘッド用。空欄なら他と同じです。"}
  no_weight_decay: {label: "重み減衰の対象外", help: "追加で除外する名前。例: embed_tokens"}
  layer_decay: {label: "層別の学習率減衰", help: "各層の学習率を、1 つ上の層の学習率にこの係数を掛けた値にします。"}
  no_layer_decay: {label: "層別減衰の対象外", help: "深さによらず学習率を下げない名前。"}
  lr_multipliers: {label: "学習率の倍率", help: "名前ごとの倍率。例: connector: 10, score: 5"}
  loraplus_lr_ratio: {label: "LoRA+ 比率", help: "LoRA の B 行列の学習率の倍率。通常は 16。空欄なら無効です。"}
  loraplus_lr_embedding: {label: "LoRA+ 埋め込み学習率", help: "LoRA+ での、埋め込みに付けたアダプターの B 行列の学習率。"}
  pref_loss: {label: "選好損失", help: "sigmoid は通常の DPO です。sigmoid、hinge、ipo は参照モデルと比較し、orpo と simpo は参照モデルが不要です。"}
  pref_beta: {label: "Beta", help: "報酬のスケール。大きいほど参照モデルの近くに留まります。orpo ではオッズ比の重みです。simpo では 2 前後が適切です。"}
  pref_ftx: {label: "SFT の重み", help: "採用回答や良い回答の教師あり損失をこの重みで加え、その尤度を保ちます。"}
  use_dft_loss: {label: "DFT 損失", help: "モデルが与える確率で各トークンを重み付けします。検証には交差エントロピーを使います。"}
  use_asft_loss: {label: "ASFT 損失", help: "DFT に、参照モデルから離れることへのペナルティを加えます。参照モデルは毎ステップ実行されます。"}
  asft_alpha: {label: "ASFT のアンカーの重み", help: "参照モデルとの KL ダイバージェンスの重み。"}
  use_eaft_loss: {label: "EAFT 損失", help: "その位置でのモデルの不確かさで各トークンを重み付けし、確信している内容を忘れにくくします。"}
  eaft_alpha: {label: "EAFT の指数", help: "各トークンの重みに掛ける指数。0 なら通常の交差エントロピーです。"}
  dpo_label_smoothing: {label: "ラベル平滑化", help: "優劣が逆になっていると見込まれるペアの割合 (0.5 未満)。"}
  simpo_gamma: {label: "目標マージン", help: "採用回答の報酬が不採用回答の報酬を上回るべき幅。"}
  ld_alpha: {label: "長さの影響の抑制", help: "LD-DPO: 長い回答のうち、短い回答の長さを超える部分のトークンの重み。空欄ならすべて同じ重みです。"}
  kto_chosen_weight: {label: "良い回答の重み", help: "良い回答のほうが少ない場合は上げます。"}
  kto_rejected_weight: {label: "悪い回答の重み", help: "悪い回答のほうが少ない場合は上げます。"}
  reward_funcs: {label: "報酬", help: "カンマ区切り: exact_match、math、regex、json_schema、tool_call、length、reasoning_format、reward_model、judge、または FILE.py:FUNCTION。"}
  reward_weights: {label: "報酬の重み", help: "報酬ごとに 1 つの数を同じ順で。空欄ならすべて 1 です。"}
  reward_pattern: {label: "報酬を与えるパターン", help: "regex 報酬用。この正規表現が生成文に見つかれば 1 です。"}
  reward_schema: {label: "報酬を与える JSON スキーマ", help: "json_schema 報酬用。スキーマ、またはそのファイル。空欄なら JSON のオブジェクトや配列はすべて得点します。"}
  reward_length: {label: "報酬を与える長さ", help: "length 報酬用。このトークン数までは 1、長いほど小さくなり、途中で切れると 0 です。"}
  reward_model: {label: "報酬モデル", help: "rm ステージの実行、またはラベルが 1 つの分類器のフォルダーかハブ名。"}
  reward_model_adapters: {label: "報酬モデルのアダプター", help: "報酬モデルに載せるアダプター。カンマ区切り。"}
  judge_model: {label: "審査モデル", help: "judge 報酬用。実行、モデル、または OpenAI 形式のエンドポイントのベース URL。プロンプトと生成文がそこへ送られます。"}
  judge_rubric: {label: "審査の基準", help: "自分の言葉で書きます。空欄なら、正確で完全かつ明快な回答です。"}
  reward_timeout: {label: "報酬の制限時間", help: "自作の報酬関数が 1 ステップの全生成文を処理する 1 回の呼び出しにかけてよい秒数。"}
  teacher_model: {label: "教師モデル", help: "実行、モデル、または OpenAI 形式のエンドポイントのベース URL。語彙が異なるモデルやエンドポイントは、書いた回答で教えます。"}
  lmbda: {label: "自己サンプルの割合", help: "生徒自身のサンプルを使うステップの割合。残りは、行に回答があればそれを使います。"}
  num_generations: {label: "プロンプトあたりの生成数", help: "互いに比較されるため、多いほど信号は良くなり、時間もかかります。"}
  temperature: {label: "温度", help: "学習に使う生成文の温度。空欄なら 1、ppo では 0.95 です。"}
  top_p: {label: "サンプリングの top-p", help: "1 未満では確率の低いトークンを試さず、更新が偏ります。空欄なら 1、ppo では 0.7 です。"}
  beta: {label: "ベータ", help: "grpo と ppo では参照モデルとの KL ダイバージェンスの重みで、空欄なら 0 と 0.2。distill では 0（順方向 KL）から 1（逆方向 KL）で、空欄なら 0.5 です。"}
  loss_type: {label: "GRPO の損失", help: "dapo はステップの全トークンで平均し、grpo はまず生成文ごとに平均し、dr_grpo は許される最大長で割ります。"}
  scale_rewards: {label: "報酬のスケーリング", help: "アドバンテージを、プロンプト内の報酬の標準偏差（group）かステップ全体の標準偏差（batch）で割ります。none では割りません。"}
  importance_sampling_level: {label: "重点サンプリング", help: "確率比をトークンごとに持つか、生成文のトークンで共有するか（GSPO）。"}
  num_iterations: {label: "バッチあたりのステップ数", help: "同じ生成文で続けて学習するステップ数。"}
  epsilon: {label: "クリップ幅", help: "同じバッチでの繰り返し更新が、トークンの確率比を 1 からどこまで動かせるか。"}
  epsilon_high: {label: "上側のクリップ幅", help: "上方向のクリップ幅。空欄ならクリップ幅と同じです。"}
  mask_truncated_completions: {label: "途中で切れた生成文を除く", help: "最大長に達した生成文は学習しません。その報酬はプロンプトの平均には入ります。"}
  ppo_epochs: {label: "PPO のエポック数", help: "1 ステップがその生成文を何周するか。"}
  ppo_buffer_size: {label: "PPO のバッファー", help: "1 ステップで一度にサンプリングするプロンプトのバッチ数。"}
  ppo_target: {label: "目標 KL", help: "生成文の KL ダイバージェンスがこの値に近づくようベータを調整します。0 ならベータは固定です。"}
  ppo_score_norm: {label: "報酬の正規化", help: "これまでの全報酬の平均と標準偏差で各報酬を標準化します。"}
  ppo_whiten_rewards: {label: "トークン報酬の白色化", help: "アドバンテージの推定前に、ステップのトークンごとの報酬を分散 1 にそろえます。"}
  ref_model: {label: "参照モデル", help: "同じトークナイザーを持つモデルのフォルダーかハブ上の名前。空欄なら、学習するアダプターを無効にした学習前のモデルです。"}
  ref_model_adapters: {label: "参照アダプター", help: "参照モデルに適用するアダプターをカンマ区切りで。"}
  freeze_vision_tower: {label: "画像・音声エンコーダーを凍結", help: "画像または音声のエンコーダーは重みを保ち、アダプターも付けません。"}
  freeze_multi_modal_projector: {label: "プロジェクターを凍結", help: "エンコーダーと言語モデルの間の層は重みを保ち、アダプターも付けません。"}
  freeze_language_model: {label: "言語モデルを凍結", help: "ビジョンタワー、プロジェクター、またはその両方だけを学習します。"}
  media_dir: {label: "画像・動画・音声のフォルダー", help: "データセット内のパスの起点。空欄ならデータフォルダー、次にデータファイルのあるフォルダーを探します。"}
  image_max_pixels: {label: "画像の最大画素数", help: "これより大きい画像は縮小します。数値か、768*768 のように幅と高さで指定します。"}
  image_min_pixels: {label: "画像の最小画素数", help: "これより小さい画像は拡大します。"}
  do_image_splitting: {label: "画像をタイルに分割", help: "SmolVLM は画像を最大 17 枚のタイルとして読みます。オフなら画素数の上限以下の 1 枚として読み、大幅に軽くなりますが細部は失われます。"}
  video_max_pixels: {label: "動画フレームの最大画素数", help: "これより大きいフレームは縮小します。数値か、256*256 のように幅と高さで指定します。"}
  video_min_pixels: {label: "動画フレームの最小画素数", help: "これより小さいフレームは拡大します。"}
  video_fps: {label: "フレーム数/秒", help: "動画 1 秒あたりに取り出すフレーム数。"}
  video_maxlen: {label: "動画の最大フレーム数", help: "長い動画は、全体から間隔を広げて取り出します。"}
  audio_sampling_rate: {label: "音声のサンプリングレート", help: "各音声ファイルをこのレートに変換します。空ならモデル自身のレートで、それ以外の値は拒否されます。"}
  data_version: {label: "データの規則", help: "行を選びトークンを作る規則のバージョンです。再開できるよう、実行は開始時のものを使い続けます。"}
  num_cycles: {label: "コサインの周期数", help: "学習率が最大からゼロまで下がる回数。2 以上。"}
  save_only_model: {label: "モデルだけを残す", help: "最新以外のチェックポイントからオプティマイザーの状態を削除し、終了時には最新のものからも削除します。完了した実行は延長できません。"}
  encoding: {label: "文字コード", help: "テキストファイルの文字コード（utf-8、cp932、gbk など）。空欄なら自動で判定します。"}
  sheet: {label: "シート", help: "ブックから読むシート。空欄ならデータのあるシートを選びます。"}
  dataset_options: {label: "データセット別の設定", help: "データセットに保存された設定の代わりに使います。例: {{a.xlsx: {{sheet: May}}}}。実行時にここへ記録されます。"}

section:
  data: "データ"
  large_data: "大規模データセット"
  chat: "チャット形式"
  method: "手法の詳細"
  training: "学習"
  output: "スコアとチェックポイント"
  execution: "速度とメモリ"
  stage: "ステージ"
  model: "モデルの詳細"
  vision: "画像・動画・音声"
  optimizer: "オプティマイザー"
  services: "ハブとトラッカー"
  scaling: "複数デバイスとオフロード"
  megatron: "Megatron"
  basic: "モデル・データ・手法"
  lean_optimizers: "省メモリのオプティマイザー"
  ray: "Ray"

choice:
  lora: "LoRA"
  full: "フル"
  oft: "OFT"
  freeze: "Freeze"
  nf4: "NF4"
  fp4: "FP4"
  dynamic: "Dynamic NTK"
  yarn: "YaRN"
  llama3: "Llama 3"
  huggingface: "Hugging Face"
  modelscope: "ModelScope"
  openmind: "OpenMind"
  single: "単一デバイス"
  ddp: "DDP"
  fsdp2: "FSDP2"
  deepspeed: "DeepSpeed"
  megatron: "Megatron"
  sft: "教師あり"
  pt: "事前学習"
  dpo: "選好ペア"
  kto: "良否ラベル (KTO)"
  rm: "報酬モデル"
  grpo: "GRPO"
  ppo: "PPO"
  distill: "蒸留"
  dapo: "DAPO"
  dr_grpo: "Dr. GRPO"
  sigmoid: "DPO"
  hinge: "ヒンジ"
  ipo: "IPO"
  orpo: "ORPO"
  simpo: "SimPO"
  bits_none: "なし"
  bits_8: "8 ビット"
  bits_4: "4 ビット (QLoRA)"

expected:
  either: "{first}、または {second}"
  greater_than: "{limit} より大きい値"
  greater_than_equal: "{limit} 以上の値"
  less_than: "{limit} 未満の値"
  less_than_equal: "{limit} 以下の値"
  whole_number: "整数"
  number: "数値"
  boolean: "true または false"
  text: "文字列"
  names: "カンマ区切りの 1 つ以上の値"

setting:
  invalid: "{key} に {value} は指定できません。指定できる値: {expected}。"
  unknown: "{key} という設定はありません。{hint}"
  no_value: "--{key} の後に値が必要です。"
  stray_argument: "{word} は設定ではありません。--key value か key=value の形で、設定ファイルがあればその後に書いてください。"
  either: "{first} と {second} は同時に設定できません。どちらかを空にしてください。"
  needs: "{key} は {other} との併用でのみ有効です。どちらかを変更してください。"
  needs_held_out: "{key} には検証データが必要です。val_size か eval_dataset を設定してください。"
  without_effect: "{other} が {value} のとき、{key} は効果がありません。"
  bad_columns: "columns に {value} は指定できません。{{prompt: col_a, response: col_b}} の形で書いてください。使えるキー: {roles}。テンプレートは一重引用符で囲んでください。"
  bad_dataset_options: "dataset_options が {value} です。{{a.xlsx: {{sheet: May}}}} のように、データセット名とその設定を指定してください。使える設定: {keys}。"
  bad_val_size: "val_size に {value} は指定できません。1 未満の割合か、整数の行数を指定してください。"
  val_size_takes_all: "val_size が {value} だと、{rows} 行すべてが検証用になります。値を下げるか、行を増やしてください。"
  one_weight_each: "データセット {datasets} 個に対し、interleave_probs の重みが {weights} 個あります。1 つずつ指定してください。"
  schedule_refused: "lr_scheduler_type は、この learning_rate とウォームアップでは使えません: {reason}。"
  no_such_module: "{key} の {name} はこのモデルにありません。存在するもの: {known}。"
  no_such_device: "devices の {name} は利用できません。次から選んでください: {available}。"
  torch_sees_no_gpu: "devices に GPU が指定されていますが、torch {version} からは使えません。cpu を選ぶか、ドライバーに合うビルドをインストールしてください: {command}"
  no_bf16: "{device} は bf16 に対応していません。compute_type を auto か fp16 にしてください。"
  no_checkpointing: "このモデルは勾配チェックポインティングに対応していません。gradient_checkpointing を auto か false にしてください。"
  never_restarts: "num_cycles が 1 のままでは lr_scheduler_type: cosine_with_restarts は再開しません。num_cycles を 2 以上にするか、1 周期と同じ cosine を選んでください。"
  unknown_encoding: "encoding の {value} は Python が知っている文字コードではありません。utf-8、cp932、gbk などを指定するか、空欄にしてください。"

file:
  missing: "{path} は存在しません。パスを確認してください。"
  unreadable: "{path} を読み込めません: {reason}。ファイルを修正して再試行してください。"
  bad_yaml: "{path} の {line} 行目が YAML として不正です: {reason}。修正して再試行してください。"
  not_utf8: "{path} は UTF-8 のテキストではありません。UTF-8 で保存し直してください。"
  not_settings: "{path} に設定がありません。設定ごとに learning_rate: 1e-4 のような行が必要です。"
  repeated_key: "{path} で {key} が 2 回設定されています。どちらかの行を削除してください。"
  newer_format: "{path} の形式バージョン {version} に、この Tuneboard は対応していません。Tuneboard を更新してください。"
  set_aside: "{path} は空か壊れていました。{kept} として残し、デフォルト値を使います。"

dataset:
  none_chosen: "データセットが未選択です。dataset に名前かパスを設定してください。"
  missing: "{name} というデータセットはありません。ファイルやフォルダーのパスか、{info} にある名前を指定してください。{hint}"
  entry_without_file: "{info} のエントリー {name} に file_name も hf_hub_url もありません。どちらかを追加してください。"
  entry_file_missing: "{info} のエントリー {name} が指す {path} は存在しません。file_name を修正してください。"
  empty_folder: "フォルダー {path} にデータファイルがありません。対応する拡張子: {suffixes}。"
  bad_info: "{info} は、各データセット名をエントリーに対応付ける JSON オブジェクトにしてください。"
  bad_entry: "{info} のエントリー {name} はオブジェクトにし、file_name は文字列、columns と tags はオブジェクトにしてください。"
  other_hub: "{info} のデータセット {name} には {key} しかなく、Tuneboard では読み込めません。ダウンロードして file_name を指定するか、hf_hub_url を追加してください。"
  only_held_out: "フォルダー {name} には検証用とテスト用のファイル（{files}）しかなく、これらは学習に使いません。学習用ファイルを追加するか、学習するファイルのパスを直接指定してください。"
  no_such_split: "データセット {name} はスプリット {split} を指定していますが、{path} にその名前のファイルやサブフォルダーはありません。dataset_info.json の split を直してください。"
  choose_subset: "{name} には複数のサブセットがあります: {subsets}。dataset_info.json のエントリーの subset で選ぶか、dataset_options: {{{name}: {{subset: {first}}}}} を設定してください。"
  no_such_subset: "{name} に {subset} というサブセットはありません。subset には次のいずれかを指定してください: {subsets}。"
  no_place_for_options: "dataset_dir がフォルダーではなく {dataset_dir} のため、{name} の選択を保存できません。dataset_options で指定してください。"
  setting_unused: "設定 {key} は効果がありません。どのデータセットも独自の値を持つか、この設定を使いません。データセット自身の値は「データ」タブ、dataset_info.json、dataset_options で変更できます。"
  options_unused: "dataset_options の {name} は dataset にも eval_dataset にもないため、その設定は効果がありません。"
  split_slice: "データセット {name} の split は {split} ですが、ローカルのデータセットの split は名前（フォルダーなら + でつないだ名前も可）でなければなりません。一部だけ使うには num_samples か val_size を使ってください。"

model:
  none_chosen: "モデルが未選択です。model_name_or_path に Hugging Face の名前かフォルダーを設定してください。"
  no_such_folder: "モデル {name} は、存在するフォルダーでも Hugging Face の名前でもありません。model_name_or_path を確認してください。"
  not_a_model_folder: "フォルダー {path} に {marker} がありません。そのファイルのあるフォルダーを選んでください。"
  not_found: "モデル {name} はローカルのフォルダーではなく、{hub} からも取得できませんでした。綴り、hub_name、model_revision を確認してください。非公開モデルには {token} にトークンの設定が必要です。"
  gated: "モデル {name} はアクセスが制限されています。{hub} のモデルページでライセンスに同意し、{token} にアクセストークンを設定してください。"
  needs_remote_code: "モデル {name} には独自のコードが付属しています。信頼できる場合は trust_remote_code=true を指定してください。ページではその設定をオンにし、既存の実行では実行タブで許可します。"
  unloadable: "{name} を因果言語モデルとして読み込めません: {reason}"
  unsafe_pickle: "{name} の重みにはテンソル以外も含まれ、読み込むとコードが実行されるおそれがあります。safetensors 形式のものを使ってください。"
  missing_weights: "{name} には、因果言語モデルに必要なテンソルが {count} 個 ({first} など) 欠けています。完全なモデルを選んでください。"
  adapter_mismatch: "アダプター {adapter} はモデル {name} に合いません。その学習に使ったモデルを選んでください。"
  no_tokenizer: "{name} にトークナイザーのファイルがありません。モデルのフォルダーにコピーしてください。"
  no_eos: "{name} のトークナイザーには終了トークンがなく、回答を終えられません。tokenizer_config.json に eos_token を設定してください。"
  tokenizer_mismatch: "{name} のトークナイザーはトークン {id} を出力しますが、モデルの語彙は {rows} 個だけです。このモデル用のトークナイザーを使ってください。"
  unreachable: "モデル {name} はローカルのフォルダーではなく、{hub} が応答しないため取得できませんでした。接続を確認するか、{mirror} にミラーを設定するか、別の hub_name を選んでください。"
  offline: "モデル {name} はローカルのフォルダーではなく、HF_HUB_OFFLINE が設定されているため取得できませんでした。一度解除して実行するか、モデル全体のあるキャッシュを cache_dir に設定してください。"
  no_revision: "{hub} のモデル {name} にそのバージョンはありません。model_revision を確認してください。"
  cache_unwritable: "モデル {name} を {path} にダウンロードできません: {reason}。cache_dir を書き込み可能なフォルダーにしてください。"
  no_room: "モデル {name} には {needed} MB 必要ですが、{path} の空きは {free} MB です。空きを増やすか、cache_dir を別のディスクのフォルダーにしてください。"
  adapter_beside: "{name} のフォルダーにはアダプターもありますが、モデルの一部ではないため適用されません。使うには adapter_name_or_path に指定してください。"
  needs_hub_kernel: "このモデルにはコンパイル済みカーネル {kernel} が必要で、Hugging Face からダウンロードして実行することになります。許可するには環境変数 USE_HUB_KERNELS=1 を設定してください。または量子化されていないモデルを選んでください。"

template:
  unknown: "template に {name} は指定できません。空欄 (モデル付属のもの)、plain、LLaMA-Factory の名前、Jinja ファイルのパスのいずれかにしてください。"
  broken: "チャットテンプレートが単純な会話でエラーになります: {reason}。修正するか、template を plain にしてください。"
  leaves_out_answers: "チャットテンプレートがアシスタントの回答を出力しません。修正するか、template を plain にしてください。"
  loses_most_rows: "チャットテンプレートは {name} の {rows} 行のうち {count} 行を表現できません。{file} の {row} 行目: {reason} 別のモデルかテンプレートを選ぶか、それらの行を変更してください。"
  served_otherwise: "このチャットテンプレートとトークナイザーでは、推論時と異なるトークンの後で回答を学習するか、回答が終わらなくなります。テンプレートを直すか、template を plain にしてください。"

data:
  no_rows: "{name} には行がありません。別のデータセットを選んでください。"
  cutoff_is_context: "このモデルは最大 {cutoff} トークンまでしか読めないため、その値を cutoff_len にします。"
  plain_template: "このモデルにはチャットテンプレートがないため、回答が {eos} で終わる簡易テンプレートを使います。"
  model_written: "{name} はモデル {teacher} が書いたものです。スコアはそのモデルとの一致度を表すため、いくつかの行を読んで確かめてください。"

data_warning:
  one_example_a_turn: "{name}: テンプレートが過去のターンを書き換えるため、{count} 行では各回答を個別のサンプルにします。"
  raw_text: "{name}: {count} 行は会話ではなく生テキストのため、全トークンを学習します。"
  rejected_unused: "{name}: {count} 行は選好ペアです。採用回答のみ学習します。stage: dpo なら両方を使います。"
  thinking_off: "{name}: enable_thinking がオフのため、{count} 行の思考過程は学習しません。"
  split: "{name}: {count} 件の文書は cutoff_len より長いため、全文を学習できるよう分割します。"
  loose_marks: "{name}: {count} 行には <image>、<video>、<audio> のマークがありますがファイルがないため、マークをテキストとして学習します。ファイルの列がある場合は、columns で役割 images、videos、audios のいずれかを割り当ててください。"
  one_example_an_answer: "{name}: このモデルは自身の EOS で回答を終えますが、テンプレートは後続のプロンプトでそれを繰り返さないため、{count} 行では各回答が個別のサンプルになります。"
  lost_part: "{name}: 保存済みのトークンでは、{count} 行にチャットテンプレートが省いた部分が欠けています。新しい実行では、そのような行を完全に学習するか除外します。"
  control_text: "{name}: {count} 行の本文にモデルの制御トークンが書かれています。通常の文字として学習します。"
  rendered_chat: "{name}: {count} 行はモデル固有の形式で書かれた会話全体です。制御トークンを使い、すべてのトークンを学習します。"

comparison:
  differs: "対数確率がモデル本来の値と {difference} 異なる"
  gradients_differ: "勾配がモデル本来の値と {difference} 異なる"
  no_boundaries: "サンプルの境界が層に伝わらない"
  leaks: "パッキングしたサンプル同士が互いを参照してしまう"
  uses: "高速処理では再現できない形で {feature} を使っている"
  own_layers: "このモデルには高速レイヤーが使えないため ({reason})、モデル本来のレイヤーを使います。メモリは増えますが、結果は変わりません。"
  own_head: "このモデルにはチャンク化したヘッドが使えないため ({reason})、ロジット全体を使います。メモリは増えますが、結果は変わりません。"
  padded: "このモデルはパッキングできないため ({reason})、パディングしたバッチを使います。遅くなりますが、結果は変わりません。"
  alone: "このモデルではバッチ内のサンプルが影響し合うため ({reason})、1 つずつ処理します。遅くなりますが、結果は変わりません。"
  packed_refused: "このモデルで layout を packed にすると結果が不正になります ({reason})。layout を auto にしてください。"
  padded_refused: "このモデルで layout を padded にすると結果が不正になります ({reason})。layout を auto にしてください。"
  overflows: "このモデルは {compute_type} でオーバーフローするため、より高い精度を使います。"
  not_finite: "このモデルの出力は {compute_type} で有限値になりません。より高精度の compute_type を選んでください。fp32 で起きる場合は重みが破損しています。"

training:
  adapter_continued: "{name} から学習を続けます。LoRA の設定の代わりに、そのアダプターの対象層、ドロップアウト、ランク ({rank})、alpha ({alpha}) を使います。"
  step_skipped: "ステップ {step} は損失か勾配が有限値でないため、スキップしました。"
  not_finite: "ステップ {step} で損失か勾配が有限値でないため、モデルは保存されませんでした。learning_rate を下げるか、compute_type を bf16 か fp32 にしてください。"
  diverged: "検証損失が {loss} で、モデルが発散しています。learning_rate を下げて学習し直してください。"
  smaller_passes: "ステップ {step} でメモリが不足したため、マイクロバッチのメモリ使用量を減らしました。結果は変わりません。"
  out_of_memory: "デバイスのメモリが不足しました。offload を activations、gradient_checkpointing を auto にするか、より大きなデバイスで再開してください。または、より小さい cutoff_len、LoRA、より小さなモデルで新しいランを始めてください。"
  resume_with_less: "ステップ {step} でデバイスのメモリが不足しました。再開すると、そのステップをより少ないメモリでやり直します。"
  loading_out_of_memory: "モデルの読み込みと検査の途中でデバイスのメモリが不足しました。デバイスを空けるか、offload を weights にして再開してください。または quantization_bit 4 かより小さなモデルで新しいランを始めてください。"
  optimizer_out_of_memory: "オプティマイザ用のデバイスメモリが不足しました。マイクロバッチを小さくしても解決しません。offload を optimizer にするか、より多くのデバイスで backend を fsdp2 にして再開してください。"
  answers_out_of_memory: "検証用の回答を生成中にデバイスのメモリが不足しました。per_device_eval_batch_size か max_new_tokens を下げるか、predict_with_generate をオフにして再開してください。"
  scoring_out_of_memory: "最後のステップの後にデバイスのメモリが不足しました。そのチェックポイントは残っています。空いているかより大きなデバイスで、または devices を cpu にして再開すると、モデルを書き出して評価します。"
  stopped_early: "ステップ {best} 以降は検証損失が下がらないため、ステップ {step} で早期終了しました。"
  out_of_patience: "{name} は損失が下がらない検証が {count} 回続き、ステップ {step} で早期終了しました。ステップを増やしても学習されません。続けるには early_stopping_steps を {count} より大きくするか、空にしてください。"
  step_repeated: "ステップ {step} でメモリが不足したため、そのステップをより少ないメモリでやり直します。以降も同様です。結果は変わりません。"

checkpoint:
  resumed: "{name} から再開しました。"
  spaced_out: "チェックポイントの保存に {seconds} 秒かかるため、自動保存の間隔は約 {minutes} 分になります。より頻繁に保存するには save_minutes を設定してください。"
  changed: "ステップ {step} 以降、{key} は {new} です (変更前: {old})。"
  damaged: "{name} は破損しているため、{aside} として退避しました。その前のチェックポイントか、最初から続行します。"
  result_damaged: "結果を含む {name} が見つからないか破損しています。load_best_model_at_end をオフにして再開するか、学習し直してください。"
  data_changed: "データセット {names} のトークンが、このランの学習時と異なります。データ、トークナイザー、テンプレートのいずれかが変更されています。元に戻すか、この重みから新しいランを開始してください。"
  past_the_end: "ランはステップ {step} にあり、現在の max_steps または num_train_epochs による {total} ステップを超えています。値を上げてください。"
  best_kept: "検証損失が最小だったステップ {step} のモデルを結果にしました。"
  reloads_otherwise: "{name} のモデルは学習したモデルと出力が異なるため (平均差 {difference})、結果として確定しませんでした。チェックポイントは残っています。ベースモデルが変わっていないか確認してください。"
  only_model: "save_only_model がオンだったため {name} にはモデルしかなく、学習を続けられません。その重みから新しい実行を始めてください。"
  tokens_corrected: "この実行が開始時に使ったトークンはもう保存されておらず、ファイルからは別のトークンが得られます。このリリースは一部の行の読み方と整形が異なります。ステップ {step} からは修正後のトークンで学習します。"


run:
  unknown: "{name} というランはありません。tuneboard runs で一覧を表示できます。"
  ambiguous: "{name} というランが複数あります。次のフォルダーのいずれかを指定してください: {paths}。"
  bad_name: "{name} は名前に使えません。スラッシュと < > : \" | ? * を含めず、先頭と末尾にドットを付けないでください。"
  name_taken: "名前 {name} は使用済みです。別の名前にしてください。"
  is_active: "ラン {name} は待機中か実行中です。先に停止または中止してください。"
  already_finished: "ラン {name} は完了しています。さらに学習するには、max_steps か num_train_epochs を上げて再開してください。"
  cannot_change: "{keys} は再開時に変更できません。記録された値のままにするか、この重みから新しいランを開始してください。"
  cannot_create: "output_dir の {path} を作成できません: {reason}。別の場所を選んでください。"
  folder_in_use: "{path} は空ではありません。別の output_dir を選ぶか、そこにあるランを再開するか、overwrite_output_dir をオンにしてください。"
  would_overwrite_input: "output_dir に {key} の参照先が含まれており、ランによって失われます。別の output_dir を選んでください。"
  outside_saves: "{path} は saves/ の外にあり、この画面からは書き込みも削除もできません。名前だけを指定するか、コマンドラインを使ってください。"
  disk_full: "{path} のディスクがいっぱいです。最後のチェックポイントは無事です。空きを増やしてから再開してください。"
  killed: "学習プロセスが {signal} で終了しました。誰も送っていなければ、システムのメモリ不足と考えられます。再開できます。"
  crashed: "ランが失敗しました: {reason}。詳細は running_log.txt にあります。"
  unknown_kind: "実行 {name} のジョブの種類は {kind} です。この Tuneboard はそれを知らないため、開始しません。"
  in_use: "{name} の重みは {others} が使用中です。終了を待つか、停止してください。"
  has_dependents: "{name} は削除されていません。次の実行がその中にあるか、その重みを読み込みます: {others}。もう一度削除を選び、確認してください。"
  resume_refused: "実行は再開されず、元のままです。{reason}"
  old_data_version: "data_version {version} は、それで開始した実行専用です。評価用に残すべき行を学習することがあるためです。この設定を削除してください。"

sweep:
  malformed: "スイープでは設定ごとに値のリストを指定します。例: {{learning_rate: [1e-4, 3e-4], lora_rank: [8, 16]}}"
  output_dir: "output_dir はスイープできません。各ランには同じ名前に連番が付きます。"
  too_large: "このスイープのランは {size} 件で、上限の {limit} 件を超えています。リストを短くしてください。"

status:
  queued: "待機中"
  running: "実行中"
  finished: "完了"
  stopped: "停止"
  aborted: "中止"
  failed: "失敗"
  interrupted: "中断"

phase:
  starting: "起動中"
  reading: "データを読み込み中"
  loading: "モデルを読み込み・確認中"
  sampling: "生成文をサンプリング中"
  training: "学習中"
  validating: "検証中"
  predicting: "行に回答中"
  serving: "提供中"
  saving: "保存中"
  scoring: "ベースと学習後を評価中"
  downloading: "モデルをダウンロード中 (MB)"
  reference: "参照モデルを読み込み中"
  asking: "デプロイ済みモデルに問い合わせ中"
  judging: "審査モデルに問い合わせ中"
  benchmarks: "ベンチマークを実行中"
  trials: "学習率を試しています"
  synthesizing: "教師モデルが書いています"
  comparing: "行を比較中"
  suggesting: "回答の候補を作成中"

metric:
  exact_match: "完全一致"
  bleu: "BLEU"
  rouge_l: "ROUGE-L"
  loss: "損失"
  perplexity: "パープレキシティ"
  accuracy: "正解率"
  macro_f1: "マクロ F1"
  choice_accuracy: "多肢選択"
  json_valid: "有効な JSON"
  field_accuracy: "JSON フィールド"
  token_f1: "トークン F1"
  chrf: "chrF"
  rouge_1: "ROUGE-1"
  rouge_2: "ROUGE-2"
  token_accuracy: "トークン正解率"
  pair_accuracy: "ペア正解率"
  reward: "報酬"
  likelihood_accuracy: "採用回答が高尤度"
  feedback_accuracy: "フィードバック正解率"
  reward_margin: "報酬マージン"
  reward_chosen: "良い回答の報酬"
  reward_rejected: "悪い回答の報酬"
  tool_call_accuracy: "正しいツール呼び出し"
  tool_name_accuracy: "正しいツール名"
  false_call_rate: "不要な呼び出し"
  judge_win_rate: "審査での勝率"
  same_answers: "実行時と同じ回答"

scores:
  title: "検証データ {rows} 行のスコア"
  metric: "スコア"
  base: "ベース"
  tuned: "学習後"
  prompt: "プロンプト"
  label: "正解"
  none: "検証用の行がないため、スコアはありません。「評価」で別の行を採点するか、次回は val_size を設定してください。"
  cut_off: "途中で打ち切り、採点外"

command:
  webui: "ダッシュボードを起動します。"
  demo: "内蔵の例を学習して評価します。"
  train: "モデルを学習します。"
  check: "学習せずに、学習される内容を報告します。"
  reward: "学習せずに、grpo や ppo の報酬をいくつかのプロンプトで試す"
  eval: "ランをベースや任意のモデルと比較して評価します。"
  predict: "実行のモデルでファイルの各行に回答します。"
  chat: "ターミナルでランとチャットします。"
  serve: "ランを OpenAI 互換 API で提供します。"
  export: "デプロイ用のモデルを書き出して検証します。"
  config: "最終的な設定値を表示します。"
  runs: "ランを一覧表示します。"
  stop: "次のステップでチェックポイントを保存し、ランを停止します。"
  abort: "ランの全プロセスを直ちに終了します。"
  resume: "最新の完全なチェックポイントから再開します。"
  doctor: "このマシンで実行できるものを報告します"
  reshard: "チェックポイントの形式やモデル並列数を変更します。"
  synthesize: "教師モデルに文書やプロンプトからデータセットを書かせます。"
  review: "実行の各行を、回答が誤っている可能性の高い順に並べます。"
  expand: "モデルに LLaMA Pro の新しいブロックを追加します。"

option:
  run: "ランの名前かフォルダー。"
  json: "JSON のみを出力します。"
  detach: "ランをキューに入れ、フォルダーを表示して戻ります。"
  sweep: "組み合わせごとにランをキューに入れます。例: '{{learning_rate: [1e-4, 3e-4]}}'"
  host: "待ち受けるアドレス。ループバック以外では TUNEBOARD_AUTH にログイン情報が必要です。"
  port: "ポート。省略時は 7860 以降で最初の空きポート。"
  no-browser: "ブラウザーを開きません。"
  dump: "使用する各サンプルを、トークン ID とラベル付きでこの JSONL ファイルに書き出します。"
  example: "表示するサンプルの番号。省略時は最初のサンプル。"
  prompts: "生成文をサンプリングするプロンプトの数"
  eval_run: "ランの名前かフォルダー、チェックポイント、またはモデル。"
  against: "比較対象。別のラン、チェックポイント、モデル、または none。省略時はランのベース。"
  forgetting_dataset: "忘却を調べるための、学習データとは性質の異なる 2 つ目のデータセット。"
  eval_temperature: "0 より大きいと、この温度で回答をサンプリングします。省略時は貪欲法。"
  verify: "各バックエンドで極小モデルも学習し、素朴な学習ループと比較します"
  trained: "ランの名前かフォルダー。代わりに設定ファイルや model_name_or_path=... で任意のモデルも指定できます。"
  eval_top_p: "--temperature と併用し、累積確率がこの値になるまでの上位トークンからのみサンプリングします。"
  training_rows: "未学習の行の代わりに、モデルが学習した行を採点します。"
  report: "不具合報告用に、機密情報・フォルダー・名前を除いた出力をこのファイルにも書き込みます"
  task: "labels、tools、json、math、choice、short、open のいずれか。省略時はデータから判定します。"
  require: "スコアが条件（例: 'accuracy>=0.9'）を満たさなければ終了ステータス 3 で終了します。複数指定できます。"
  judge_model: "ベースと調整後の回答を比較する実行、モデル、またはエンドポイントの URL。キーは OPENAI_API_KEY から読みます。"
  judge_rubric: "良い回答の基準。テキストまたはファイルで指定します。"
  endpoint: "このベース URL のデプロイ済みモデルを評価し、実行時と同じ回答をするか調べます。キーは TUNEBOARD_API_KEY から読みます。"
  benchmarks: "データ行の代わりに lm-evaluation-harness のタスクを実行します。名前かタスクファイルをカンマ区切りで指定します。"
  benchmark_limit: "各タスクの最初の N 件だけを使います。"

cli:
  help: "使い方: tuneboard [COMMAND] ...\n\n{commands}\n\nコマンドを省略するとダッシュボードを起動します。各コマンドのオプションは --help で確認できます。"
  settings_help: "設定 ([CONFIG.yaml] [--key value | key=value]... の形式):\n{settings}"
  unknown_command: "{name} というコマンドはありません。使えるコマンド: {commands}。"
  usage: "{reason}。{command} --help を参照してください。"
  figures: "損失 {loss:.4f}、{speed:,.0f} トークン/秒、残り {left}"
  stopping: "次のステップでチェックポイントを保存して停止します。中止するにはもう一度 Ctrl-C を押してください。"
  ended:
    finished: "完了: {path}"
    stopped: "停止: {path} (tuneboard resume で再開できます)"
    aborted: "中止: {path}"
    failed: "失敗: {path}"
    interrupted: "中断: {path} (tuneboard resume で再開できます)"

server:
  needs_login: "{host} で公開すると、他者がこのマシンでコードを実行できてしまいます。先に TUNEBOARD_AUTH に user:password を設定するか、--host を外してください。"
  bad_login: "TUNEBOARD_AUTH は user:password の形式にしてください。"
  cannot_listen: "ダッシュボードは {host} のポート {port} で待ち受けできません。別の --port か --host を指定してください。"
  ready: "Tuneboard を {url} で起動しました (Ctrl-C でダッシュボードを終了。ランは継続します)"

page:
  language: "言語"
  train_tab: "学習"
  runs_tab: "ラン"
  start: "開始"
  file_error: "ファイルを読み書きできませんでした: {reason}"
  previous: "前へ"
  next: "次へ"
  cancel: "キャンセル"
  rename: "名前を変更"
  delete: "削除"
  confirm_delete: "完全に削除"
  new_name: "新しい名前"
  datasets_tab: "データ"
  models_tab: "モデル"
  back: "戻る"
  close: "閉じる"
  copy: "コピー"
  range: "{total} 件中 {first}～{last}"
  checkpoint: "チェックポイント"
  sees_images: "画像対応"
  offline: "ダッシュボードが応答しません。実行は続いており、復帰するとこのページも再開します。"
  upload_failed: "{name} をアップロードできませんでした。上限は {limit} MB です。大きいファイルはパスを入力してください。"
  upload_gone: "アップロードしたファイルがもうありません。もう一度アップロードしてください。"
  crashed: "ページ内部でエラーが起きました：{reason}。詳細はダッシュボードを実行している端末にあります。"

form:
  model_folder: "このモデルのローカルフォルダー"
  model_folder_help: "ハブの代わりに使い、このモデル用に記憶します。"
  config_name: "フォームの保存名"
  save: "保存"
  load: "読み込み"
  no_config_name: "先に設定の名前を入力してください。"
  saved: "{path} を保存しました。"
  loaded: "{path} を読み込みました。"
  bad_config: "{path} を読み込めませんでした。{reason}"
  command: "コマンド"
  bash: "bash"
  powershell: "PowerShell"
  deepspeed_config: "DeepSpeed 設定"
  node_commands: "各マシンで実行"
  sbatch: "Slurm スクリプト"
  configs: "保存済みの設定"
  goal: "目的"
  quoted: "「{label}」"
  add_dataset: "追加"
  continues: "{base} の上で、このアダプターの学習を続けます。"
  sweep_hint: "複数の値を試すには、1e-4 | 3e-4 のように縦線で区切ります。組み合わせごとに実行されます。"
  several: "複数の値…"
  try_both: "両方試す"
  start_sweep: "{count} 件を開始"
  unclear_comma: "{key} に {value} は使えません。1 つの数は小数点で区切り記号なしに書き、複数の値は縦線で区切ってください。"
  only_with: "現在の「{label}」では効果がありません。"
  reset_to: "{value} に戻す"
  reset_field: "{label}をリセット"
  find: "設定を検索"
  none_found: "その名前の設定はありません。キーかラベルの一語で試してください。"
  more: "その他"
  all_settings: "その他の設定"
  changed: "変更済み（{count}）"
  changed_help: "これらは目的・データ・手法に応じたプリセットと異なります。"
  none_changed: "すべての設定がプリセットのままです。"
  reset_all: "これらをリセット"
  start_over: "フォームをクリア"
  no_command: "フォームに誤りがなくなるとコマンドが表示されます。"
  no_configs: "保存された設定はまだありません。設定は llamaboard_config/ のファイルで、LlamaBoard のものも読み込めます。"
  config_exists: "{path} は既にあります。別の名前にするか、置き換えてください。"
  sweep_not_saved: "設定は 1 回の実行分ですが、{key} に複数の値があります。1 つにするか、コマンドをコピーしてください。"
  details: "{count} 個のキーを変換または無視しました"
  remote_code_off: "この設定はモデル付属のコードの実行を求めています。モデルの詳細で trust_remote_code をオンにするまで実行しません。"
  free_memory: "{name}、空き {free}"
  is_needed: "{key} を入力してください。"

library:
  not_data: "{name} はデータファイルではありません。対応する拡張子 (.gz 付きも可): {suffixes}。"
  is_info: "{name} はデータセットの一覧で、データセットではありません。データフォルダーに手動でコピーしてください。"
  sheet: "シート"
  subset: "サブセット"
  split: "スプリット"
  more_columns: "その他の列"
  role:
    prompt: "プロンプト"
    response: "回答"
    query: "プロンプトへの追記"
    system: "システムプロンプト"
    messages: "会話全体"
    history: "過去のターン"
    tools: "ツール"
    chosen: "採用回答"
    rejected: "不採用回答"
    kto_tag: "良否ラベル"
    images: "画像"
    videos: "動画"
    audios: "音声"
    choices: "選択肢"
    reasoning: "推論"
    tool_calls: "ツール呼び出し"
  upload: "アップロード"
  choose_columns: "{file} の列の役割を判別できません。{cause}列の欄でプロンプトと回答を選んでください。"
  upload_file: "ファイルをアップロード"
  named: "Hub のデータセットまたはパス"
  add: "追加"
  not_a_name: "「{name}」は owner/name 形式の Hub のデータセットでも、存在するファイルやフォルダーでもありません。"
  built_in: "組み込み"
  on_hub: "Hub"
  empty_title: "データを追加しましょう"
  empty: "JSON、JSONL、CSV、TSV、xlsx、Parquet、Arrow、テキスト（gzip 可）を {limit} MB までアップロードできます。大きいファイルはパスで、Hub のデータセットは名前で追加するか、一覧から開いてください。"
  saved: "{path} として保存しました。"
  name_clash: "{name} という別のファイルが既にあります。置き換えても名前と列の対応は残ります。"
  replace_it: "置き換える"
  keep_both: "両方残す"
  replace: "ファイルを置き換え"
  replaced: "{name} を新しいファイルにしました。停止した実行の再開に必要な古いファイルは {path} に残しています。"
  other_format: "{name} は {suffix} ファイルではないため置き換えられません。新しいデータセットとしてアップロードしてください。"
  not_own_file: "{name} はワークスペースの data フォルダーにある単独のファイルではないため、ページからは変更しません。"
  in_use: "{name} は {runs} が使用中です。終了を待つか停止してください。"
  bad_name: "「{name}」はデータセット名にできません。文字、数字、空白、ピリオド、ハイフン、丸括弧で 100 字以内にしてください。"
  name_taken: "{name} という名前は使われています。別の名前にしてください。"
  delete_file: "{path} を削除しますか？元に戻せません。"
  delete_entry: "{name} と列の対応を一覧から外しますか？ファイルは削除しません。"
  delete_users: "次の実行が使用しており、削除すると再開や評価ができなくなる場合があります：{runs}。"
  deleted: "{name} を削除しました。"
  train_on: "これで学習"
  train_also: "フォームのデータに追加"
  columns: "列"
  rows: "ファイルのままの行"
  automatic: "自動"

check:
  again: "再チェック"
  starting: "トークナイザーを読み込み中…"
  reading: "読み込み・トークン化中: {rows} 行…"
  number: "サンプル番号"
  title: "事前チェック"
  ready_title: "学習できます"
  warned_title: "学習できます（警告 {count} 件）"
  blocked_title: "まだ開始できません"
  checking_title: "チェック中…"
  sample_title: "先頭の行は学習できます"
  summary: "{device} で {steps} ステップ。メモリ：{memory}。"
  naming: "Enter を押すとこの名前をチェックします。"
  sample: "これは先頭 {count} 行のサンプルです。データセット全体を読み込み中：{rows} 行。"
  first_of_sweep: "これはスイープの最初の実行です。"
  example: "モデルから見た形"
  row: "{file} の {row} 件目"
  line: "{line} 行目"
  see_field: "「{label}」のメッセージを確認してください。"
  show_field: "項目を表示"
  open_dataset: "{name} を開く"
  unmapped: "{file} のどの列がプロンプトで、どの列が回答か判別できません。"
  map_dataset: "{name} の列を選ぶ"
  unchecked_title: "チェックできません"
  only_sample: "これは先頭 {count} 行のサンプルです。実行ではすべて読み込みます。"
  whole: "全行をチェック"

models:
  chat: "チャット"
  evaluate: "評価"
  export: "エクスポート"
  model: "実行・チェックポイント・モデル"
  placeholder: "選ぶか名前を入力"
  use: "使い方"
  reshard: "リシャード"
  empty: "先にモデルを学習するか、左でモデルを選んでください。"
  predict: "予測"
  serve: "サーバー"
  predict_title: "ファイルの全行に答える"
  predict_rows: "回答する行"
  predict_format: "結果の形式"
  same_format: "入力と同じ"
  labels: "ラベル"
  json_schema: "JSON スキーマ"
  predictions: "これまでの予測"
  predict_empty: "ファイルをアップロードして「予測」をクリックすると、元の列はそのままに、各行の予測と確信度を加えて返します。"
  predict_empty_title: "まだ予測はありません"
  first_rows: "先頭の行"
  download_prediction: "{name} をダウンロード"
  serve_title: "OpenAI の API でモデルを提供"
  serve_help: "サーバーはダッシュボードを終了しても動き続けます。デバイスを占有するため、停止するまで同じデバイスの実行は待機します。"
  port: "ポート"
  start_server: "サーバーを起動"
  stop_server: "サーバーを停止"
  serving: "提供中"
  serve_empty_title: "動作中のサーバーはありません"
  serve_empty: "起動すると、アドレスと呼び出し用のコードがここに表示されます。"
  expand: "拡張"

goal:
  sft: "例のように答える"
  pt: "生のテキストから学ぶ"
  dpo: "良い回答を好む"
  kto: "高評価・低評価から学ぶ"
  rm: "回答を採点する"
  grpo: "報酬で改善する"
  ppo: "報酬モデルに合わせる"
  distill: "教師モデルから学ぶ"

answers:
  show: "表示"
  improved: "改善"
  regressed: "悪化"
  forgetting: "忘却確認用データセット"
  download: "CSV でダウンロード"
  none: "該当する回答はありません。"
  title: "回答"
  all: "すべて"
  right: "正解"
  wrong: "不正解"
  find: "回答を検索"
  reasons: "審査の理由"
  wrote: "自由に書かせた場合：{text}"
  classes: "クラス別"
  all_scores: "すべてのスコアを表示"
  fewer_scores: "主なスコアだけ表示"

compare:
  waiting: "すべて終了すると最良の実行を示します。未終了：{count} 件。"
  no_scores: "スコアのある実行が 2 件未満のため、最良は決められません。"
  not_comparable: "同じ未学習の行・同じ指標で採点されていないため、スコアからは優劣を判断できません。"
  evaluate: "2 件を同じ行で評価"
  best: "{best} が最良です。未学習の {rows} 行で{metric}は {score} で、{rival} の {rival_score} より明確に優れています。"
  no_clear_difference: "明確な差はありません。{metric}は {best} が {score}、{rival} が {rival_score} で、{rows} 行では区別できません。"

rollouts:
  try: "報酬を試す"
  trial: "報酬の試行"
  choose: "報酬を 1 つ以上選んでください。"
  own_reward: "Python ファイルをワークスペースの rewards/ フォルダーに置くと、自作の関数がここに表示されます。"
  no_trial: "報酬を試すと、学習の前に、いくつかのプロンプトの生成結果と各報酬を確認できます。"
  tried_at: "この試行は {time} 時点のフォームによるものです。"
  title: "ステップ {step} のロールアウト"
  completion: "生成結果"
  own_answer: "その行の正解"
  best: "最良"
  worst: "最悪"
  newest: "最新"
  no_signal: "信号なし"
  all: "全 {count} 件"
  each_reward: "各報酬"
  validation_reward: "検証用プロンプトの報酬"

documents:
  skipped: "{file} をスキップしました。{reason}"
  scanned: "スキャンされた文書で、読み取れるテキストがありません。先に OCR を実行してください。"
  scanned_pages: "{file}: 次のページは読み取れるテキストのない画像のためスキップします: {pages}。使うには OCR を実行してください。"
  encrypted: "暗号化されています。パスワードなしのコピーを保存してください。"
  locked_word: "暗号化されているか、Word の古い形式です。パスワードなしの .docx で保存してください。"
  broken: "壊れています（{reason}）。保存またはエクスポートし直してください。"
  empty: "テキストがありません。"
  other_format: "この形式は読み込めません。PDF か .docx で保存してください。"
  undecodable: "{line} 行目は {encoding} のテキストではありません。UTF-8 で保存してください。"
  none: "フォルダー {path} に文書がありません。読み込める拡張子: {suffixes}。"
  only_text: "{name} は文書ですが、このステージにはプロンプトが必要です。stage: pt にするか、tuneboard synthesize で質問と回答を作ってください。"
  others_unread: "{name}: 次のファイルは文書ではないため読み込みません: {files}。"
  beside_data: "{name}: フォルダーにデータファイルもあるため、次の文書は読み込みません: {files}。学習に使うには別のフォルダーに移してください。"
  missing: "{name} というファイル、フォルダー、データセットはありません。"
  not_a_document: "{name} は文書ではありません。読み込める拡張子: {suffixes}。プロンプトのファイルは dataset に指定してください。"

synthesis:
  no_input: "質問を作る文書（documents）か、回答させるプロンプトのデータセット（dataset）を指定してください。"
  no_teacher: "teacher_model に実行、モデル、または OpenAI 形式のエンドポイントのベース URL を設定してください。"
  no_tokens: "報酬 length はトークンを数えますが、エンドポイントはトークンを返しません。max_new_tokens か独自の関数を使ってください。"
  documents_leave: "文書のテキストはこのマシンの外に出て、{host} に送信されます。"
  prompts_leave: "プロンプトはこのマシンの外に出て、{host} に送信されます。"
  go_on: "続けますか? [y/N]"
  forecast: "ジョブ全体で {total} 件のパッセージまたはプロンプトがあり、約 {rows} 行になる見込みです。教師モデルは約 {read} トークンを読み、約 {written} トークンを書きます。"
  counted: "{reason}: {count}"
  both: "{first}、{second}"
  done: "モデルが書いた {rows} 行を {path} に、ホールドアウトの {held_out} 行をその隣に書き出しました。除外: {set_aside}。"
  ready: "{path} ができました。モデルが書いた学習用の {rows} 行と、ホールドアウトの {held_out} 行があります。"
  previewed: "ここまでがプレビューです。残りを書くには次を実行します: tuneboard resume {name}"
  unfinished: "{total} 件中 {done} 件で終了しました。書いた行は残っています。続けるには次を実行します: tuneboard resume {name}"
  no_rows: "教師モデルは使える行を書きませんでした（{set_aside}）。返答は {path} にあります。より強い教師モデルを試してください。"
  nothing_to_ask: "{name} には教師モデルに渡せる内容がありません（{set_aside}）。"
  output_in_use: "ジョブ {name} が別の設定で {path} を書き込み中です。待つか、停止するか、別の出力先を選んでください。"
  files_not_asked: "{name}: 次の検証用・テスト用ファイルには回答しません: {files}。"
  out_of_memory: "デバイスのメモリが足りません。空いているか大きいデバイスで再開するか、小さい教師モデルを選んでください。書いた行は残っています。"
  start_here: "文書から作る"
  title: "教師モデルにデータセットを書かせる"
  written_by: "モデル {teacher} が作成"
  upload_files: "ファイルをアップロード"
  upload_folder: "フォルダーをアップロード"
  found: "見つかった文書: {count}"
  show_rows: "まず 5 行を見る"
  write_all: "すべての行を書く"
  change: "設定を変える"
  earlier: "以前のジョブ"
  asked: "処理済み"
  question: "質問"
  answer: "回答"
  place: "出典"
  reason: "理由"
  set_aside: "除外: {set_aside}"
  all_set_aside: "すべてジョブのフォルダーの set_aside.jsonl にあります。"
  row: "{place}\n  問: {question}\n  答: {answer}"

synthesis_kind:
  documents: "質問と回答を書く"
  prompts: "プロンプトのファイルに回答する"

set_aside:
  duplicate: "重複"
  unsupported: "パッセージに根拠なし"
  needs_passage: "パッセージ自体に言及"
  unreadable: "読み取れない返答"
  cut_off: "max_new_tokens で打ち切り"
  no_answer: "教師モデルが拒否、または長すぎる"
  wrong: "正しい回答なし"
  low_reward: "min_reward 未満"
  unscored: "適用できる報酬なし"
  skipped_file: "スキップしたファイル"
  no_substance: "タイトルと目次"
  repeated: "重複したパッセージやプロンプト"
  bad_row: "入力の不正な行"

synthesis_label:
  documents: "文書"
  questions_per_passage: "パッセージごとの質問数"
  passage_tokens: "パッセージの長さ"
  include_passage: "パッセージをプロンプトに入れる"
  instructions: "追加の指示"
  min_reward: "報酬の下限"

synthesis_option:
  agree: "ジョブ全体の前に確認しません。"
  teacher_model: "実行、モデル、または OpenAI 形式のエンドポイントのベース URL。モデルが複数あれば後ろに #MODEL を付けます。"
  documents: "このマシン上のフォルダーまたはファイル: PDF、Word、Markdown、HTML、テキスト。"
  dataset: "回答するプロンプト。学習で読める形式ならどれでも使えます。"
  output: "書き出す .jsonl または .json ファイル。既定ではデータフォルダー内です。"
  overwrite_output: "そのファイルがあれば置き換えます。"
  preview: "5 行と予想トークン数を示して止まります。"
  questions_per_passage: "作らせる質問の数。既定は 3 です。"
  passage_tokens: "パッセージのおおよその最大トークン数。既定は 400 です。"
  include_passage: "検索のように、渡されたパッセージから答えるモデルを学習します。"
  instructions: "誰が質問するか、どんな口調で答えるかなど、教師モデルへの追加の指示。"
  num_generations: "この数の回答から最良のものを残します。既定は報酬があれば 4、なければ 1 です。"
  min_reward: "最良の回答の報酬がこれより低ければ、そのプロンプトを除外します。"
  reward_funcs: "最良の回答を選ぶ報酬: 組み込みの名前か FILE.py:FUNCTION。"
  temperature: "既定は文書で 0.3、プロンプトで 0.7 です。"
  top_p: "確率の合計がこの割合になる上位トークンからサンプリングします。既定は 1 です。"
  max_new_tokens: "返答の最大長。既定は 1024、推論する教師モデルでは 8192 です。"
  val_size: "ホールドアウトする行の割合または数。パッセージ単位で分けます。既定は 0.1 です。"
  max_samples: "先頭からこの数のパッセージまたはプロンプトだけを処理します。"

rate:
  by_trials: "学習率は {rate} です。規則による {rule} から始めて、学習用の行で {steps} ステップの試行を {count} 回行って選びました。"
  by_rule: "学習率は {rate} です。この手法、モデル、バッチサイズに対する規則だけで決めました。{reason}"
  kept: "auto が学習率を選ぶのは最初のステップの前だけなので、学習率はチェックポイントと同じ {rate} のままです。"
  online: "自分で例を生成するステージでは試行を行いません。"
  short_run: "200 ステップ未満の実行では、試行に時間がかかりすぎます。"
  few_rows: "試行には、1 エポックが 7 ステップ以上になるだけの学習用の行が必要です。"
  hidden_state: "FP8、BatchNorm、動的 RoPE は以前のバッチを記憶するため、試行を取り消せません。"
  no_disk: "試行には学習対象の重みのコピーが llamaboard_cache に必要ですが、書き込めませんでした。ディスクの空きを確認してください。"
  before_trials: "{summary} これらは auto の開始値 {rate} に基づきます。200 ステップ以上の実行では、試行によって変わることがあります。"
  trials: "試行"
  trial_rate: "試した学習率"
  diverged: "発散"

speed:
  share: "学習ステップは、このデバイスの行列積の速度の {share} で動作しました。"
  none_missed: "この実行は、このデバイスのすべての高速パスを使用しました。"
  missed: "{path}は使用されませんでした：{reason}。"
  setting: "設定 {key} により使えません"
  unsuited: "モデルにドロップアウトがあるか、一致検査に通りませんでした"
  no_bf16: "このデバイスには、この実行で使える 16 ビット演算がありません"
  overflows: "モデルが 16 ビットでオーバーフローします"
  other_adapter: "アダプターの一部の層が通常の LoRA ではありません"
  memory: "メモリが足りませんでした"
  one_worker: "2・4・6・8 スレッドの単一プロセス、自動のマイクロバッチサイズ、テキストモデル上のドロップアウトなしの通常の LoRA が必要です"
  no_flash: "16 ビットと Ampere 以降の GPU が必要です"
  no_fla: "追加パッケージ fla が必要です"
  too_short: "実行が短く、コンパイルの時間に見合いません"
  as_before: "実行の開始時に使っていませんでした"
  no_faster: "このデバイスでは速くなりませんでした"
  compiler_failed: "コンパイルに失敗しました（{reason}）"
  compiled_differs: "コンパイルした {name} の結果が異なりました"
  compile_refused: "compile_kernels が true ですが、{reason}。auto にしてください。"

fast_path:
  half_precision: "16 ビット演算"
  packing: "パッキング"
  shared_prefixes: "プレフィックス共有"
  chunked_head: "分割した出力層"
  fused_layers: "融合レイヤー"
  fused_lora: "融合 LoRA"
  saved_activations: "全活性値の保持（一部は再計算）"
  cpu_workers: "2 つの CPU ワーカー"
  flash_attention: "Flash Attention"
  delta_rule_kernel: "デルタルール用カーネル"
  compiled_kernels: "コンパイル済みカーネル"

review:
  near_duplicates: "学習データの {count} 行は他の行とほぼ同じです。たとえば {file} の {row} 行目は {first_file} の {first_row} 行目に似ています。複数回学習されるため、意図したものでなければ削除してください。"
  conflicts: "{count} 行で、同じプロンプトへの回答が食い違っています。たとえば {file} の {row} 行目と {first_file} の {first_row} 行目です。複数の回答が正しいのでなければ修正してください。"
  near_leaks: "検証用の {count} 行は学習データの行とほぼ同じため、スコアが良く出すぎる可能性があります。たとえば {file} の {row} 行目は {first_file} の {first_row} 行目に似ています。各組の一方を削除してください。"
  found: "{rows} 行のうち {count} 行が誤っているようです。"
  clean: "{rows} 行のうち、誤っていそうな行はありません。"
  no_losses: "この実行には行ごとの損失の記録がないため、モデルが暗記した誤りは見つけにくくなります。"
  no_model: "学習済みモデルを使わずに点検しました。{reason}"
  out_of_memory: "1 台のデバイスのメモリに収まりません。"
  other_stage: "モデルの損失から誤りが分かるのは sft だけです。この {stage} の実行では、行どうしの比較だけを行いました。"
  data_changed: "{names} の内容は、この実行が読んだ行と異なります。データを元に戻すか、今のデータで学習してその実行を点検してください。"
  not_a_training_run: "{name} は Tuneboard の学習の実行ではないため、点検する行がありません。"
  ended: "点検は完了前に終了されました。もう一度開始してください。"
  nothing_to_save: "先に 1 行以上を修正または除外してください。"
  all_dropped: "学習する行が残らないデータセットがあります。一部を残してください。"
  cannot_write_row: "{file} の {row} 行目は新しいファイルでは別の内容に読まれるため、保存しませんでした。その行を除外するか、元のファイルで修正してください。"
  saved: "{fixed} 行を修正し、{dropped} 行を除外して保存しました: {names}。元のデータは変更されていません。"
  unreadable: "元のデータの {count} 行は読み取れないため、新しい版には含まれません。"
  empty_fix: "正しい回答を入力するか、この行を除外してください。"
  place: "{file} の {row} 行目"
  prompt: "プロンプト"
  answer: "回答"
  suggestion: "候補"
  score: "スコア"
  row: "行"
  decision: "判断"
  more: "--json ですべての行を表示します。行を修正・除外するには、ダッシュボードで実行を開き「行を点検」をクリックしてください。"
  title: "行を点検"
  about: "点検では、この実行の行を回答が誤っている可能性の高い順に並べます。モデルで全行を 1 回処理します。"
  start: "点検を開始"
  all: "すべて"
  none_here: "該当する行はありません。"
  keep: "残す"
  fix: "修正"
  drop: "除外"
  edit: "この回答にする"
  reason_gain: "モデルから見て、この回答は別の行のプロンプトの後でも、自身のプロンプトの後と同じくらいありそうです。"
  undo: "元に戻す"
  right_answer: "正しい回答"
  edit_help: "Enter で保存、Shift+Enter で改行します。"
  tally: "残す {keep}、修正 {fix}、除外 {drop}。"
  save: "新しい版として保存"
  train_again: "保存して再学習"
  held_out_changed: "検証用の行を変更したため、最初の実行のスコアは別の回答に対するものです。新しい実行が終わったら、ここで両方を同じ行で評価してください。"
  tag_suspect: "疑わしい"
  tag_conflict: "食い違い"
  tag_duplicate: "重複"
  tag_leak: "リーク"
  tag_held_out: "検証用"
  reason_none: "この回答を疑う根拠はほとんどありません。"
  reason_loss: "モデルはこの回答をなかなか受け入れませんでした。損失は他の行より標準偏差の {deviations} 倍高い値です。"
  reason_probe: "他の行から判断すると、この回答はプロンプトに合っていません。"
  reason_outvoted: "同じプロンプトに別の回答をしている行のほうが多くあります（{file} の {row} 行目など）。"
  reason_conflict: "{file} の {row} 行目は同じプロンプトに別の回答をしています。"
  reason_duplicate: "{file} の {row} 行目と重複しています。"
  reason_near_duplicate: "{file} の {row} 行目とほぼ同じです。"
  reason_leak: "検証用の行ですが、プロンプトが学習にも含まれるため、スコアには数えません。"
  reason_near_leak: "検証用の行ですが、学習に使った {file} の {row} 行目とほぼ同じで、リークにあたります。"
  weak: "モデルも他の行もこれらの回答をうまく予測できないため、誤った行でもスコアが低いことがあります。上位の行を確認するか、より学習の進んだ実行を点検してください。"

expand:
  title: "LLaMA Pro 用のブロックを追加"
  start: "ブロックを追加"
  abort: "中止"
  empty_title: "モデルに学ぶ余地を与える"
  empty: "新しいブロックは学習するまで何も変えず、学習中も元の重みは凍結したままにできます。"
  aborted: "拡張は中止され、何も残っていません。"
  busy: "別の拡張が実行中です。終わるのを待つか、中止してください。"
  exists: "{path} はすでに存在し、拡張は上書きしません。新しいフォルダーを選んでください。"
  adapter: "{name} はアダプターです。先に tuneboard export でマージし、その結果を拡張してください。"
  uneven: "{key} は {name} の {layers} 層を割り切る必要があります。選べる値: {divisors}。"
  changes_model: "新しいブロックは {name} の計算結果を変えてしまうため、何も書き込みませんでした: {reason}。別の num_expand を試すか、LoRA で学習してください。"
  not_identity: "ブロック {index} が入力をそのまま通しません"
  train_it: "モデルは {layers} 層になり、元のモデルと同じ出力を返しました。新しいブロックを学習するには model_name_or_path: {path}、finetuning_type: freeze、use_llama_pro: true、freeze_trainable_layers: {count} を設定します。"
  normalized_output: "このファミリーは各ブロックの出力を正規化するため、新しいブロックの最初の更新が増幅されます。ウォームアップを使い、最初の数ステップの損失に注意してください。"
  not_expanded_so: "{key} は {count} で、モデルの {layers} 層を割り切れません。use_llama_pro では、追加したブロックの数を指定してください。"
  no_gradient: "{key} に新しいブロックの出力射影が含まれていません。それらはゼロなので、手前の部分は何も学習できません。o_proj や down_proj などを追加してください。"
  no_blocks: "{name} の重みにはデコーダーブロックの列が一つに定まらないため、拡張できません。"

ray:
  bad_options: "ray_init_kwargs には、{{address: auto}} のように ray.init のキーワードのマップを指定してください。runtime_env と env_vars もマップです。"
  secret_option: "ray_init_kwargs の {name} にパスワードまたはキーが含まれており、実行と一緒に保存されてしまいます。削除して、クラスターのノード側で設定してください。"
  secret_dropped: "ray_init_kwargs の機密情報は保存されません。ワーカーは代わりに Tuneboard の環境変数から受け取ります: {names}。"
  secret_not_set: "ray_init_kwargs は機密情報 {name} を保存しません。Tuneboard を起動する前に、その環境変数を設定してください。"
  chooses_devices: "既存の Ray クラスターでは Ray が GPU を選びます。{key} は空欄にするか cpu にしてください。"
  stays_private: "実行が起動するクラスターにはダッシュボードがなく、ループバックでのみ待ち受けます。ray_init_kwargs から {name} を削除するか、ray start で自分でクラスターを起動してください。"
  not_named: "この実行の ray_init_kwargs はこのワークスペースで指定されたものではなく、パッケージをインストールしたりキーをクラスターに送ったりできます。確認してから tuneboard resume で指定し直すか、num_processes を設定して Ray なしで再開してください。"
  not_connected: "Ray は {address} のクラスターを使えませんでした（{reason}）。ray_init_kwargs と RAY_ADDRESS、およびこのマシンがクラスターのノードであることを確認してください。{{address: local}} なら、実行が専用のクラスターを起動します。"
  too_few_gpus: "ray_num_workers は {workers} ですが、Ray クラスターの GPU は {count} 個分です。値を下げるかノードを追加してください。GPU なしで学習するには devices: cpu を設定します。"
  too_few_cpus: "ray_num_workers は {workers} ですが、Ray クラスターの CPU は {count} 個分です。値を下げるかノードを追加してください。"
  no_such_node: "{key} は {node} ですが、そのアドレスでワーカーを置ける Ray クラスターのノードはありません。置けるノードを指定するか、空欄にしてください。"
  not_shared: "Ray ノード {node} は {path} を参照できないか、書き込めません。すべてのノードで、ワークスペースと実行フォルダーが共有ディスク上の同じパスにある必要があります。"
  missing_package: "Ray ノード {node} に {names} がありません。そのノードの Python（{python}）にインストールするか、ray_init_kwargs の runtime_env に記載してください。"
  versions_differ: "Ray ノード {node} の {name} は {version} ですが、{other} では {other_version} です。すべてのノードに同じバージョンをインストールしてください。"
  not_started: "Ray はワーカーを起動できませんでした（{reason}）。Ray のメッセージ全文はログにあります。"
  worker_lost: "Ray がノード {node} のランク {rank} のワーカーを失ったため、ほかも終了しました。理由はログにあります。再開すると最後のチェックポイントから続きます。"
  waiting: "Ray がワーカーのデバイスを確保するのを待っています。ほかのジョブが使用中の可能性があります。"
  placed: "ランク {rank} は Ray ノード {node}（{id}）にあります。"
  estimated_here: "時間とメモリはこのマシンのデバイスでの見積もりで、Ray クラスターのデバイスとは異なる場合があります。そちらには tuneboard check --gpu を使ってください。"
  no_client: "{address} は Ray Client のアドレスで、Tuneboard では使えません。クラスターのノード上で、ray_init_kwargs に {{address: auto}} を指定して Tuneboard を実行してください。"

view:
  empty_title: "ランはまだありません"
  empty: "「学習」タブの「開始」で組み込みの例を試せます。小さなモデルが問い合わせを JSON のチケットに変換することを、CPU で数分で学びます。"
  stop: "保存して停止"
  abort: "中止"
  resume: "再開"
  resume_elsewhere: "別のデバイスで再開"
  as_before: "前回と同じ"
  stopping: "次のステップで停止します"
  device_borrowed: "デバイスの空き待ち: {who}"
  queue_position: "デバイスの空き待ち ({place} 番目)"
  step: "ステップ"
  loss: "損失"
  time_left: "残り時間"
  duration: "所要時間"
  speed: "トークン/秒"
  memory: "ピークメモリ"
  training_loss: "学習損失"
  validation_loss: "検証損失"
  lr: "学習率"
  grad_norm: "勾配ノルム"
  log: "ログ"
  progress: "進捗"
  resume_help: "変更する項目を入力して、「再開」をクリックしてください。"
  active: "実行中と待機中"
  go_train: "実行を設定する"
  best_checkpoint: "最良：checkpoint-{step}"
  best_step: "最良：ステップ {step}（未保存）"

runs:
  name: "ラン"
  status: "状態"
  model: "モデル"
  data: "データ"
  started: "投入日時"
  duration: "所要時間"
  best: "最良"
  copy: "フォームにコピー"
  continue: "続けて学習"
  download: "結果をダウンロード"
  delete_question: "{path} を、モデル、チェックポイント、ログごと削除しますか？この操作は取り消せません。"
  no_weights: "ラン {name} はまだ重みを保存していません。"
  no_result: "ラン {name} にはまだ結果がありません。完了までお待ちください。"
  copied: "{name} の設定をフォームにコピーしました。"
  scores: "学習後のスコア"
  differences: "設定の差分"
  same_settings: "これらのランの設定は同じです。"
  too_many: "比較できるのは {limit} 件までです。選択を減らしてください。"
  delete_nested: "次の実行はその中にあり、一緒に削除されます: {names}。"
  delete_dependents: "次の実行はその重みを読み込むため、再開、評価、エクスポートができなくなることがあります: {names}。"
  allow_code: "このモデル独自のコードの実行を許可"
  code_allowed: "この実行では、{name} に付属するコードを実行できるようになりました。"
  find: "名前・モデル・データ・状態で検索"
  none_found: "一致する実行はありません。"
  result: "結果"
  compare: "{count} 件を比較"
  tick_to_compare: "比較する実行を選択"
  continued: "フォームは {name} の重みから新しい実行を始めるようになりました。"
  deleted: "{name} を削除しました。"
  about: "この実行について"
  notices: "注意"
  built_on: "元にしたもの"
  built_from: "この実行を元にしたもの"
  checkpoints: "チェックポイント"
  settings: "設定"
  none: "ランはまだありません。"

reading:
  empty: "{file} にデータ行がありません。サンプルを追加するか、別のファイルを選んでください。"
  not_text: "{file} はテキストファイルでないか、壊れています。CSV、JSON、JSONL、xlsx、Parquet のいずれかで保存してください。テキストであれば encoding を指定してください。"
  other_format: "{file} はアーカイブ、文書、または旧形式やパスワード付きのブックです。CSV、JSON、JSONL、xlsx、Parquet のいずれかで保存してください。"
  needs_package: "{file} の読み込みにはパッケージ {package} が必要です。JSONL か CSV で保存するか、次を実行してください: {command}"
  hub_failed: "データセット {name} をハブから読み込めません: {reason} 名前、subset、split、folder と、接続を確認してください。"
  hub_unreachable: "{name} のファイルはまだ取得されておらず、ハブに接続できません。接続と HF_HUB_OFFLINE を確認してください。"
  no_such_split: "{name} に {split} というスプリットはありません。あるのは {splits} です。「データ」タブか、dataset_info.json または dataset_options の split で選んでください。"
  splits_skipped: "{name}: スプリット {split} を読み込みました。次のものは読み込んでいません: {others}。"
  bad_slice: "スプリット {split} は範囲の指定が正しくありません。train[:1000] や train[10%:90%] のように書いてください。"
  several_parts: "{file} には複数の表があります: {parts}。1 つだけ残すか、dataset_info.json のエントリーの split で 1 つ指定してください。"
  several_sheets: "{file} にはデータの候補となるシートが複数あります (かっこ内は行数): {sheets}。ダッシュボードの「データ」タブか、設定 sheet で 1 つ選んでください。"
  no_such_sheet: "{file} に {sheet} というシートはありません。sheet には次のいずれかを指定してください: {sheets}。"
  sheets_skipped: "{file}: シート {sheet} を読み込み、次のシートは読み飛ばしました: {others}。数字は行数です。別のシートを読むには、「データ」タブで選ぶか sheet を設定してください。"
  unmapped: "{file} の読み方を判別できません。{cause}列の一覧: {columns}。ダッシュボードの「データ」タブか、設定 columns (例: {{prompt: NAME, response: NAME}}) で列の役割を指定してください。一覧が列名でない場合は、ヘッダー行を追加してください。"
  mostly_bad: "{file} は {rows} 行中 {bad} 行が使えないため、読み込めません。例 ({row} 行目): {reason}ファイルを修正するか、設定 columns を確認してください。"
  misread: "{file} は {row} 行目のために使えません: {reason}"
  bad_num_samples: "データセット {name} の num_samples が {samples} です。正の整数にするか、削除してください。"
  too_few_samples: "データセット {name} の num_samples は {samples} ですが、{rows} 行しかなく、行を繰り返して補うことはしません。num_samples を下げるか、削除してください。"
  limit:
    record: "{file} の {row} 行目が {limit} MB を超えています。閉じていない引用符がないか確認するか、行を分割するか、max_record_mb を上げてください。"
    depth: "{file} の {row} 行目のネストが {limit} 階層を超えています。浅くするか、max_record_depth を上げてください。"
    unpacked: "{file} は展開すると {limit} MB を超えます。分割するか、max_unpacked_mb を上げてください。"
  columns:
    unknown: "列名からは、プロンプトと回答、会話、生テキストのいずれも判別できません。"
    no_pair: "エントリーに ranking が設定されていますが、chosen 列と rejected 列がありません。"
    missing: "{column} という列はありません。"
    several: "{role} の候補となる列が複数あります: {columns}。"
    one_way: "{cause}読み方の一例として、columns を {mapping} にできます。"
    left_out: "回答は {columns} に依存している可能性がありますが、このままでは使われません。プロンプトに加えるには columns を {mapping} に、使わずに学習するには {without} にしてください。"
    maybe_answer: "生テキストとして読むと {columns} は使われません。それが回答なら columns を {mapping} にしてください。生テキストとして学習するには stage: pt にするか、columns を {without} にしてください。"
  row:
    broken_json: "JSON として不正か、途中で切れています ({detail})。"
    not_an_object: "名前付きフィールドを持つ JSON オブジェクトではありません。"
    repeated_key: "キー {column} が重複しています。"
    other_columns: "この行のキー: {columns}。{cause}"
    extra_cells: "セルが {found} 個ありますが、ヘッダーは {expected} 個です。区切り文字を含むセルは引用符で囲んでください。"
    cell_count: "セルが {found} 個ありますが、表の列は {expected} 個です。"
    open_quote: "引用符が閉じていないか、セル内の引用符が二重になっていません。"
    repeated_header: "ヘッダーの繰り返しです。"
    undecodable: "ファイルの文字コードで解釈できないバイトがあります。"
    formula_error: "{column} にスプレッドシートのエラー {code} があります。"
    not_text: "{column} にはテキストが必要ですが、リスト、オブジェクト、またはバイナリデータが入っています。"
    cell_not_json: "{column} が JSON のリストやオブジェクトになっていません。"
    media: "{kind} を含みますが、ここではこのモデルに学習させられません。画像と動画には Qwen3.5 などの画像対応モデルが必要で、プロンプト側に置く必要があります。音声には Qwen2-Audio などのモデルが必要です。"
    not_turns: "{column} は、role と content を持つターンのリストではありません。"
    unknown_role: "ロール {role} は不明です。system、user、assistant、tool のいずれかを使うか、dataset_info.json で tags を設定してください。"
    bad_weight: "ターンの {key} が {value} ですが、ターンは全体を学習するか、まったく学習しないかのどちらかです。1 か 0、または true か false にしてください。"
    trained_prompt: "{key} がアシスタント以外のターンの学習を求めています。削除してください。train_on_prompt ならすべてのプロンプトを学習できます。"
    partly_trained: "1 つの回答の一部だけが学習対象になっています。テキストと呼び出しに同じフラグを付けてください。"
    nothing_trained: "回答が学習対象外とされています。"
    unknown_part: "未知の種類 {kind} のコンテンツパートがあります。"
    no_such_choice: "{column} は {value} ですが、どの選択肢にも当たりません。"
    counts_from_one: "{column} が {value} なので選択肢は 1 から数えるようですが、先頭の行からは分かりませんでした。回答を記号かテキストで書いてください。"
    bad_history: "{column} は [プロンプト, 回答] のペアのリストではありません。"
    bad_tools: "名前を持つオブジェクトでないツールがあります。"
    bad_tool_call: "ツール呼び出しに名前がないか、引数が JSON オブジェクトではありません。"
    bad_label: "{column} が {value} ですが、true か false が必要です。"
    uneven_pair: "採用側と不採用側で異なってよいのは、アシスタントの最後のターンだけです。"
    same_answers: "採用回答と不採用回答が同じです。"
    no_answer: "会話に回答がありません。"
    empty_answer: "空の回答があります。"
    empty_prompt: "プロンプトが空か、ありません。"
    empty_text: "テキストが空です。"
    media_missing: "{folders} に {name} というファイルはありません。パスを修正するか、media_dir を設定してください。"
    media_remote: "{name} は URL ですが、Tuneboard は URL から取得しません。ダウンロードしてパスを指定してください。"
    media_malformed: "{name} は、パス、base64 のデータ URL、ファイルのバイト列のいずれでもありません。"
    media_count: "ファイル {files} 個に対し、プロンプトの {mark} マークが {marks} 個あります。ファイルごとに 1 つ書いてください。"
    media_outside: "{name} はこのデータセット自身のダウンロードに含まれておらず、ハブのデータセットは他のファイルを指せません。画像を別に取得した場合は、そのフォルダーを media_dir に指定してください。"
  repair:
    both: "{first}{second}"
    quotes: "引用符が CSV の規則に従っていないため、そのまま残しました。"
    joined_lines: "引用符のため {last} 行目までが 1 件につながっていますが、別々のデータのように見えます。そうであれば、その引用符を削除するか二重にしてください。"
    surrogate: "不完全な文字 (孤立サロゲート) を U+FFFD に置き換えました。"
    two_systems: "会話に system ターンがあるため、system 列は除外しました。"
    unanswered: "最後の回答より後のターンは除外しました。"
    untrained_end: "最後の学習対象の回答より後のターンは除外しました。"
    media_unmarked: "{mark} マークがないため、ファイルを最初のプロンプトの先頭に置きました。"
  garbled: "{file} を {encoding} として読むと、{line} 行目が文字化けしました：「{text}」。encoding にファイル本来の文字コード（utf-8、cp932 など）を指定してください。UTF-8 のファイルに別の文字コードの行が混ざっている場合、utf-8 を指定するとその行は除外され、一覧に表示されます。"
  encoding_guessed: "{file} は UTF-8 ではないため、{encoding} として読み込みました:「{text}」。文字が正しくなければ encoding を設定してください。"
  encoding_given: "{file} は {encoding} として読み込みました。"

unusable:
  template_refused: "チャットテンプレートに拒否されました ({reason})。"
  no_answer_rendered: "推論と学習対象外のターンを除くと、学習する回答がありません。"
  thumbs_down: "悪い回答とラベル付けされています。学習に使うには stage: kto にしてください。"
  too_long: "{length} トークンあり、cutoff_len ({cutoff}) を超えています。"
  prompt_fills_cutoff: "プロンプトが長く、cutoff_len ({cutoff}) 内に回答が入りません (この行は {length} トークン)。"
  truncated: "{length} トークンを cutoff_len ({cutoff}) に切り詰めました。"
  not_a_pair: "不採用回答がありません。このステージには chosen 列と rejected 列が必要です。単独の回答なら stage: sft、良否ラベル付きなら kto にしてください。"
  same_tokens: "チャットテンプレートで 2 つの回答が同じトークン列になるため、学習できる選好がありません。"
  no_feedback: "良否ラベル付きの単独の回答ではありません。true と false の kto_tag 列を追加してください。ペアなら stage: dpo、通常の回答なら sft にしてください。"
  not_raw_text: "会話データですが、ステージ pt には生テキストが必要です。stage: sft にするか、columns: {{prompt: NAME}} でテキストの列を指定してください。"
  part_left_out: "チャットテンプレートが{part}を省いてしまいます。"
  flag_with_train_on_prompt: "学習対象外と記された回答がありますが、train_on_prompt では学習されてしまいます。train_on_prompt をオフにしてください。"
  oldest_turns: "古い {count} ターンを除き、それでも cutoff_len {cutoff} を超える部分は切り捨てました。"

part:
  system: "システムプロンプト"
  question: "ユーザーのターン"
  text: "回答の一部"
  reasoning: "推論"
  tools: "ツールの一覧"
  call: "ツール呼び出し"
  parallel_call: "同じターンの 2 つ目以降のツール呼び出し"
  text_beside_call: "ツール呼び出しに添えられた文章"
  result: "ツールの結果"

generation:
  bad_constraint: "このスキーマまたは文法は適用できません: {reason}"
  bad_ids: "プロンプトまたは続きが空か、モデルの {vocabulary} 個のトークンにない ID を含んでいます。このモデルのトークナイザーを使ってください。"
  unknown_adapter: "モデルに {name} というアダプターはありません。次から選んでください: {known}。"
  not_finite: "モデルの出力が有限ではありません。より広い compute_type を選んでください。fp32 で起きる場合は重みが壊れています。"
  too_long: "このリクエストには {tokens} トークン分のキャッシュが必要ですが、メモリには {capacity} トークンしか入りません。プロンプトか回答を短くするか、メモリを空けてください。"
  fallback: "連続バッチ処理はこのモデルまたはプロンプトに適さないため（{reason}）、transformers の generate を使います。遅くなりますが、結果は変わりません。"
  has_pictures: "画像、動画、音声のいずれかを含みます"

gpu:
  cpu_build: "torch {version} は CPU 専用のビルドのため、GPU {name} は使われません。学習は何倍も遅くなります。適切なビルドを入れるには、Tuneboard を閉じて次を実行してください: {command}"
  driver_too_old: "torch {version} が CUDA {cuda} を開始できないため、GPU {name} は使われません。ドライバーが古い可能性が高く、学習は何倍も遅くなります。ドライバーを更新するか、Tuneboard を閉じて次を実行してください: {command}"
  too_old: "GPU {name} は古すぎて torch {version} では使えません。devices を cpu にするか、Tuneboard を閉じて古い CUDA 向けのビルドを入れてください: {command}"

account:
  no_rows_left: "{name} の {rows} 行はいずれも使えません。{file} の {row} 行目: {reason}データかその設定を修正してください。"
  rows_dropped: "{name}: {rows} 行中 {count} 行を除外しました。最初は {file} の {row} 行目です: {reason}"
  rows_truncated: "{name}: {rows} 行中 {count} 行を切り詰めました。最初は {file} の {row} 行目です: {reason}"
  rows_repaired: "{name}: {rows} 行中 {count} 行を修復しました。最初は {file} の {row} 行目です: {reason}"
  mixing_leaves_out: "この重みで混合すると、学習データ {rows} 行中 {count} 行が使われません。mix_strategy を interleave_over にするとすべて使います。"
  unused_columns: "{name}: 次の列は使われません: {columns}。使うには columns で役割を指定してください。"
  partly_unused_columns: "{name}: 次の列は、各行のほかのキーに応じて一部の行でのみ使われます: {columns}。"
  unused_turn_keys: "{name}: ターン内の次のキーは読み込まれません: {columns}。"
  changed_while_read: "読み込み中に {name} が変更されました。書き込みが終わってから再試行してください。"
  template_leaves_out_prompts: "チャットテンプレートがユーザーのプロンプトを出力しません。修正するか、template を plain にしてください。"
  one_prompt: "すべての行のプロンプトが同じため、val_size では行を取り分けられず、スコアも出ません。eval_dataset に別の行を指定してください。"
  held_out_is_cut: "max_samples のため、採点には {name} の先頭 {count} 行だけを読み込みます。"
  files_held_out: "{name}: 次のファイルは検証と採点のために取り分けられ、学習には使いません: {files}。"
  files_not_trained: "{name}: 次の検証用・テスト用ファイルは学習に使いません: {files}。スコアは eval_dataset のものです。"
  files_unlisted: "{name}: 次のファイルは、README.md で選択中のサブセットとスプリットに含まれていないため読み込みません: {files}。"
  trained_left_out: "取り分けた {rows} 行のうち {count} 行は、この実行またはその元になった実行でプロンプトが学習されています。これらは検証とスコアから除きます。最初は {file} の {row} 行目です。"
  none_unseen: "取り分けた {rows} 行すべてのプロンプトが、この実行またはその元になった実行で学習されています。学習は行いますが、検証、早期終了、スコアはありません。必要なら別の行を取り分けてください。"
  stored_tokens: "この実行は以前のリリースで始まりました。当時保存したトークンで続行し、ファイルは読み直しません。"

stream:
  sample: "データはストリーミングされるため、これは最初の {count} 行のサンプルです。後で除外される行は実行中に集計され、一覧に記録されます。"
  rows_read: "{name}: {rows} 行をストリーミングしました。除外・短縮・修復された行は実行フォルダーの {file} にあります。"
  held_out: "{name}: {count} 行は、検証用の行であるか同じプロンプトを持つため、学習されませんでした。"
  online: "stage: {stage} ではプロンプトをストリーミングできません。streaming をオフにし、max_samples で先頭の行だけを読んでください。"
  needs_max_steps: "ストリームの長さは事前にわからないため、streaming には {key} が必要です。学習するステップ数を指定してください。"
  no_epochs: "streaming ではエポックの長さが事前にわかりません。{key} にステップ数を指定してください。"
  val_size_is_share: "streaming では {key} は行数でなければなりませんが、{value} は割合です。500 などの行数か 0 にしてください。"
  needs_encoding: "{file} はストリーミングされますが、先頭が UTF-8 ではありません。encoding に cp1252 などファイルの文字コードを指定してください。utf-8 にすると壊れた行は除外され、一覧に載ります。"
  needs_download: "{name} は、ファイルが zip であるか行への変換に datasets ライブラリが必要なため、ストリーミングできません。streaming をオフにしてください。"
  slice_needs_count: "{name} の分割 {split} は先に全行を数える必要があるため、ストリーミングできません。train[:100000] のように行番号で指定してください。"
  nothing_to_train: "{names} に学習できる行が残っていません。すべて除外されたか、検証用の行と同じプロンプトです。別の行を検証用にするか、データを修正してください。"
  can_resume: "ストリームの続きを読めませんでした。{reason} ここまでのステップは保存済みなので、解決してから再開してください。"
  no_review: "{name} はストリームまたは保存済みトークンで学習しましたが、レビューにはファイルの行が必要です。streaming と tokenized_path を使わずにデータの一部で学習した実行をレビューしてください。"
  scores_sample: "{name} はストリーミングされるため、最初の {count} 行のうち学習した行だけを評価します。"

tokenized:
  will_save: "実行時にトークンを {path} に保存します。"
  saved: "トークンを {path} に保存しました。同じ tokenized_path の実行はこれを読み込みます。"
  loaded: "トークンはデータセットのファイルからではなく {path} から読み込まれます。"
  of_llamafactory: "{path} は設定を記録しない LLaMA-Factory が書いたものです。dataset、max_samples、mix_strategy、default_system、train_on_prompt、mask_history にかかわらず、トークン・ラベル・検証行をそのまま使います。"
  data_changed: "{name} はトークンの保存後に変更されましたが、学習には保存済みのものを使います。現在の内容で学習するには {path} を削除するか別のフォルダーを指定してください。"
  not_streamed: "streaming は保存済みトークンには効きません。必要に応じてディスクから読み、全体をシャッフルします。"
  not_while_streaming: "{path} にはまだトークンがなく、ストリームは保存できません。streaming をオフにするか {key} を空にしてください。"
  holds_run: "output_dir がトークン専用の {path} の中にあります。{key} には専用のフォルダーを指定してください。"
  other_content: "{path} の中身は保存済みトークンではありません。{key} には新規か空のフォルダー、または Tuneboard か LLaMA-Factory が書いたフォルダーを指定してください。"
  damaged: "{path} のトークンは壊れているか不完全です。フォルダーをコピーし直すか、{key} に新しいフォルダーを指定して作り直してください。"
  unwritable: "トークンを {path} に保存できませんでした: {reason}。tokenized_path に書き込めるフォルダーを指定してください。"
  other_tokenizer: "{path} のトークンは {model} 用で、{part}がこの実行と異なります。{key} に新しいフォルダーを指定して作り直してください。"
  part_tokenizer: "トークナイザー"
  part_template: "チャットテンプレート"
  part_end: "開始・終了トークン"
  part_processor: "メディアの処理方法"
  other_settings: "{path} のトークンは {key}: {old} で作られましたが、この実行では {new} です。元に戻すか、tokenized_path に新しいフォルダーを指定して作り直してください。"
  other_stage: "{path} のトークンは {key}: {stages} 用です。それを選ぶか、tokenized_path に新しいフォルダーを指定して作り直してください。"
  no_validation: "{path} には検証行がなく、{key} を別に読むこともありません。{key} を空にするか、tokenized_path に新しいフォルダーを指定してください。"
  has_media: "{path} の {row} 行目には画像・動画・音声があり、LLaMA-Factory のトークンからは学習できません。tokenized_path に新しいフォルダーを指定して作り直してください。"
  too_long: "{path} の {row} 行目は {length} トークンで、上限は {cutoff} です。{key} をトークン作成時の値にしてください。"
  not_of_this_model: "{path} のトークンは {model} のトークナイザーとテンプレートで作られていません: {sign}。{key} に新しいフォルダーを指定して作り直してください。"
  sign_ids: "語彙にないトークンがあります"
  sign_control: "ほとんどの行に制御トークン {tokens} がありません"
  sign_text: "同じテキストが別のトークンに分割されます"
  nothing_trained: "ラベルのあるトークンがありません。"
  other_prompts: "{name}: 最初の {rows} 行のうち {count} 行で、回答前のトークンがチャットや serve の送るものと同じだと確認できません。そのまま学習します。モデル本来の形式で学習するには tokenized_path に新しいフォルダーを指定してください。"

preflight:
  duplicates: "学習データの {count} 行は他の行と重複しており、複数回学習されます。たとえば {file} の {row} 行目は {first_file} の {first_row} 行目と同じです。意図したものでなければ削除してください。"
  much_truncation: "{rows} 行中 {count} 行が {cutoff} トークンを超えており、切り詰めまたは除外されます。{needed} トークンあれば 95% の行が収まります。モデルが対応していれば cutoff_len を上げるか、行を短くしてください。"
  few_steps: "このランは {steps} ステップしかなく、十分に学習できません。行を増やすか、num_train_epochs や max_steps を上げるか、1 ステップを小さくしてください。"
  memory_remedy: "このランには約 {needed} のメモリが必要ですが、デバイスには {available} しかありません。{changes} にすれば収まります。"
  memory_hopeless: "このランには約 {needed} のメモリが必要ですが、デバイスには {available} しかありません。小さいモデルか、メモリの多いデバイスを選んでください。"
  memory_unknown: "このモデルに必要なメモリを見積もれません ({reason})。学習は可能です。"
  dump_unwritable: "{path} に書き込めません: {reason}。--dump に別のパスを指定してください。"
  dump_over_input: "{path} はチェック対象のファイルです。--dump に別のパスを指定してください。"
  no_such_example: "サンプル {number} はありません。1〜{count} から選んでください。"
  crashed: "チェックに失敗しました: {reason}。詳細は {log} にあります。"
  ended: "チェックのプロセスが応答なしで終了しました。詳細は {log} にあります。"

quote:
  title: "見積もりと実績"
  promised: "見積もり"
  outcome: "実績"
  against: "{name}: {outcome}（見積もり {promised}）"
  time: "時間"
  time_estimate: "時間（推定）"
  time_then: "変更後の時間"
  memory: "ピークメモリ"
  disk: "ディスク"
  download: "ダウンロード"
  disk_and_download: "約 {disk}、ほかに重みのダウンロードが {download}"
  about: "約 {amount}"
  range: "{low}～{high}"
  seconds: "{count} 秒"
  minutes: "{count} 分"
  hours: "{count} 時間"
  days: "{count} 日"
  phase_starting: "起動"
  phase_training: "学習"
  phase_validating: "検証"
  phase_scoring: "採点"
  phase_saving: "保存"
  measuring: "このマシンの速度を測定しています。数秒かかります。"
  busy: "速度は、デバイスを使うジョブがなくなってから測定します。"
  disturbed: "速度の測定中にほかのプログラムがデバイスを使っていたため、次のチェックで測り直します。"
  not_measured: "速度を測定できませんでした（{reason}）。学習は実行できます。"
  one_process_measured: "測定したのは 1 プロセスです。複数プロセスの時間はそこから算出しています。"
  longest_completions: "すべての生成文を {tokens} トークンとして計算しています。短ければ時間も短くなります。"
  second_models: "{keys} は、ここではその種類のモデルとして設定を読めないため、メモリに含めていません。その分の空きも必要です。"
  host_memory: "オフロードは GPU 1 枚あたりホストのメモリまたはディスクを約 {needed} 使います。"
  disk_too_small: "この実行は約 {needed} を書き込みますが、ディスクの空きは {free} です。空きを増やすか、save_total_limit で残すチェックポイントを減らしてください。"
  option_gpu: "手元にない GPU での見積もりを出します。H100 などの名前、または 24GB などの容量"
  unknown_gpu: "GPU「{name}」は不明です。24GB のようにメモリ容量を指定するか、次の名前から選んでください: {known}。"
  is_estimate: "これはメーカーの公称値による推定で、実測ではありません。"
  cards_help: "実行に使う GPU の数: {count}（プロセスごとに 1 枚）。"
  other_gpus: "ほかの GPU"
  compare: "GPU を比較"
  another_gpu: "別の GPU（名前またはメモリ容量）"
  needs_report: "チェックがデータをすべて読み終えると見積もりが表示されます。"
  gpu: "GPU"
  fits: "収まるか"
  fits_yes: "はい"
  fits_no: "いいえ"
  fits_with: "収まる設定"
  price: "GPU 1 枚の 1 時間あたりの料金"
  cost: "費用"
  bad_price: "1.50 のような数値を入力してください。"
  with_change: "変更後"
  apply: "{changes} を使う"
  applied: "フォームを {changes} にしました。{effect}"
  same_learning: "学習される内容は変わりません。"
  changes_learning: "学習される内容が変わります。"
  second_model: "メモリには {key} の重み {needed} を含めています。この重みはシャーディングされません。"

report:
  reading: "読み込み・トークン化中"
  rows_unit: " 行"
  rows_read: "読み込んだ行"
  rows_kept: "使用"
  rows_dropped: "除外"
  rows_truncated: "切り詰め"
  held_out_rows: "検証用"
  tokens: "トークン数/エポック"
  trained_tokens: "うち学習対象"
  total_steps: "ステップ数"
  memory: "ピークメモリ"
  memory_of: "約 {needed} / {available}"
  lengths: "行の長さ (トークン数)"
  cutoff: "最大長 {cutoff}"
  example: "サンプル {number} / {count}: {file} の {row} 行目、{tokens} トークン (学習対象 {trained})"
  example_held_out: "検証用"
  marked_by_brackets: "学習対象のトークンは [[ ]] で囲んでいます。"
  marked_by_colour: "学習対象のトークンは強調表示しています。"
  columns: "{name} の列"
  column_trained: "学習対象"
  column_context: "コンテキスト"
  column_unused: "未使用"
  omitted: "… ほか {count} トークン …"
  problems: "問題のある行 ({total} 行中 {shown} 行)"
  problem: "{file} の {row} 行目 ({action}): {reason}"
  problem_on_line: "{file} のデータ {row} 件目 (ファイルの {line} 行目、{action}): {reason}"
  on_line: "{reason}ファイルの {line} 行目:「{excerpt}」。"
  starts: "{reason}冒頭:「{excerpt}」。"
  warning: "警告: {text}"
  row: "行"
  dropped: "除外"
  truncated: "切り詰め"
  repaired: "修復"
  difference: "差"
  interval: "95% 信頼区間"
  verdict: "判定"
  other: "比較対象"
  field: "フィールド {name}"
  bleu: "BLEU ({tokenizer})"
  points: "{value} pt"
  range: "{low}〜{high}"
  title: "{dataset} の {rows} 行のスコア"
  forgetting: "忘却の確認: {dataset} の {rows} 行"
  sample: "このうち {count} 行で回答を生成しました。"
  models: "{tuned} と {base} の比較"
  confusion: "{side}: 行は正解ラベル、列は回答"
  no_label: "(該当なし)"
  shares: "検証時の回答の正解率"
  overlaps: "検証時の回答の一致度"
  better: "改善"
  worse: "悪化"
  unclear: "行数不足で判定不能"
  same: "差なし"
  rejected: "不採用回答の場合:"
  training_title: "{dataset} の学習済み {rows} 行のスコア"
  training_rows: "これらは学習に使った行です。スコアは記憶した度合いを示すもので、新しい行での性能ではありません。"
  no_scores: "{dataset} のスコアはありません"
  none_unseen: "{count} 行すべてが学習済みで、採点できる未学習の行がありません。別の行で評価するか、training_rows を指定してください。"
  left_out: "ほかに {count} 行が学習済みのため、除いています。"
  unseen: "これらの行はどれも学習に使われていません。"
  unverified: "{names} が何で学習されたか確認できないため、採点する行が未学習かどうかは分かりません。"
  unchecked: "このスコアは、学習済みの行を十分に確認せずに保存されたものです。未学習の行だけで採点するには、もう一度評価してください。"
  counts_trained: "このスコアには学習済みの {count} 行が含まれています。未学習の行だけで採点するには、もう一度評価してください。"
  cut_off: "{answers} 件の回答のうち {count} 件は、max_new_tokens またはモデルのコンテキストに収まりませんでした。正解にも不正解にもせず、別に数えています。"
  no_clear_difference: "明確な差なし"
  on_training_rows: "学習した行"
  on_unchecked_rows: "行は未確認"

endpoint:
  bad_address: "エンドポイントは http://127.0.0.1:8000/v1 のようなベース URL です。複数のモデルがある場合は後ろに #MODEL を付けます。ログイン情報やクエリは含められません。キーは環境変数から読み込みます。"
  choose_model: "{url} には {count} 個のモデルがあります（{names}）。{url}#MODEL の形で 1 つ指定してください。"
  needs_key: "{url} がキーを拒否したか、キーを必要としています。環境変数 {variable} に設定してください。"
  unreachable: "{url} に接続できません: {reason}。アドレスと、サーバーが起動していることを確認してください。"
  refused: "{url} がステータス {status} を返しました: {reason}"
  not_openai: "{url} は OpenAI 形式の API として応答しません。ベース URL は通常 /v1 で終わります。"
  not_named: "この実行のフォルダーは行とキーを {url} に送るよう求めていますが、このワークスペースで指定されたことがありません。信頼できる場合は、judge_model、teacher_model、endpoint のいずれかで自分でそのアドレスを指定してください。"

headline:
  compared: "{verdict}: {rows} 行で {metric} は {base} から {tuned} になりました（{difference}、95% 区間 {interval}）。"
  deployed: "{verdict}: {rows} 行で {metric} はサーバーで {tuned}、このマシンで {base} です（{difference}、95% 区間 {interval}）。"
  with_interval: "{rows} 行で {metric} は {tuned} です（95% 区間 {interval}）。"
  alone: "{metric} は {tuned} です。"
  open: "これは自由記述の回答で、単語の一致は品質の目安にすぎません。審査モデルで比較できます。"
  chooses_better: "チャットやサーバーのように自由に書かせると、期待どおりの回答になるのは {share} の行だけです。"

classes:
  label: "クラス"
  support: "行数"
  precision: "適合率"
  recall: "再現率"
  f1: "F1"
  base_f1: "F1（{model}）"
  more: "ほかの {count} クラスはこれと同等以上です。"

judge:
  rows_leave: "評価する行はこのマシンの外に送られます。プロンプト、期待する回答、両モデルの回答が {host} の審査モデルに送信されます。"
  needs_base: "審査は 2 つのモデルを比較しますが、この評価には 1 つしかありません。against でもう一方を指定してください。"
  counts: "審査モデル {name} は調整後の回答を {wins} 回、もう一方を {losses} 回選びました。引き分け: {ties}（うち {flipped} 回は順序で判定が逆転）。判定なし: {unjudged}。"
  no_verdicts: "審査モデル {name} はどの行にも判定を出さなかったため、ほかのスコアだけを保存しました。別の審査モデルを選んでください。最初の応答: {reply}"
  too_long: "質問と回答が審査モデルのコンテキスト（{context} トークン）に収まりません。"

deployed:
  rows_leave: "評価する行はこのマシンの外に送られます。プロンプトが {host} のサーバーに送信されます。"
  local: "実行"
  server: "デプロイ済み"
  same: "デプロイ済みモデルは実行時と同じように回答します。{rows} 件中 {same_answers} 件が一致しました。"
  near_ties: "デプロイ済みモデルは実行時のモデルに近い回答をします。{rows} 件中 {same_answers} 件が一致し、さらに {near_ties} 件は 2 つのトークンの確率がほぼ等しい箇所で分かれています。丸め誤差でも、重みのわずかな違いでもこうなります。影響の有無はスコアで確認してください。"
  other_answers: "デプロイ済みモデルは実行時と同じようには回答しません。{rows} 件中一致は {same_answers} 件だけで、{refused} 行は拒否されました。この実行のエクスポートとそのチャットテンプレートが使われているか確認してください。量子化でも回答、特に長い回答は変わります。悪化したかはスコアで分かります。"
  other_prompts: "デプロイ済みモデルへのプロンプトが実行時と異なります。{prompts_compared} 件中 {other_prompts} 件で長さが違います（例: {expected_tokens} トークンのはずが {served_tokens}）。チャットテンプレート、システムプロンプト、トークナイザーのいずれかが異なります。エクスポートに付属のテンプレートで配信してください。"
  not_compared: "個々の回答は実行時のものと比較していません。比較には両方の貪欲デコードの回答が必要です。"
  video: "OpenAI の API は動画を受け付けないため、これらの行はエンドポイントに送れません。動画のない行を選んでください。"
  runs_here: "この実行にはこれらの質問への保存済み回答がないため、モデルがこのマシンの {device} で回答します。空いている GPU を使うには devices で指定してください。サーバーだけを評価するには against を none にします。"

benchmarks:
  title: "ベンチマーク: {dataset} の {rows} 件"
  whole: "lm-evaluation-harness で、チャットテンプレートなしで実行しました。"
  limited: "lm-evaluation-harness で、各タスクの最初の {count} 件をチャットテンプレートなしで実行しました。公開スコアとは比較しないでください。"
  needs_extra: "ベンチマークには lm-evaluation-harness が必要です。インストール: {command}"
  unknown: "{name} は lm-evaluation-harness のタスクでもタスクファイルでもありません。名前は lm-eval ls tasks で確認できます。"
  unusable: "ベンチマーク {name} を読み込めません: {reason}。タスクファイルと、データにアクセスできるかを確認してください。"
  runs_code: "ベンチマーク {name} はモデルが書いたコードを実行しますが、Tuneboard はそれを行いません。サンドボックス内でエクスポートに対して実行してください。"

require:
  malformed: "{text} は条件ではありません。シェルは > をリダイレクトと解釈するため、'accuracy>=0.9' のように引用符で囲んでください。"
  unknown: "{metric} というスコアはありません。スコア: {names}。"
  share: "{metric} の範囲は 0〜1 です。0.9 または 90% のように書いてください。"
  missing: "{metric} が要求されていますが、これらの行では測定されていません。測定済み: {names}。"
  not_met: "要求を満たしていません: {shortfalls}。"

evaluation:
  nothing_chosen: "評価対象が未選択です。ラン、チェックポイント、またはモデルを指定してください。"
  not_trained: "{name} は学習のランではないため、モデルがありません。モデルを学習したランを選んでください。"
  no_rows: "{name} には検証データがありません。評価する行を eval_dataset で指定してください。"
  weights_are_given: "{name} は自身の重みを持つため、{key} と同時に指定できません。どちらかを外してください。"
  holds_a_model: "output_dir の {path} には学習のランかモデルがあり、評価では置き換えません。別の場所を選ぶか、指定を外してください。"
  no_plan: "{path} が見つからないか破損しています。評価をやり直してください。"
  without_effect: "次の設定は評価には効果がありません: {keys}。"
  other_tokens: "{base} と {tuned} では {dataset} の回答のトークン化が異なるため、損失、パープレキシティ、トークン正解率は比較できず、後者の値のみ示します。各モデルは自身のトークナイザーとテンプレートで回答します。"
  row_unusable: "{name} は {file} の {row} 行目で比較できません: {reason}。その行を削除するか、別のモデルと比較してください。"
  plug_in_failed: "指標 {name} はエラーのため除外しました: {reason}"
  plug_in_name: "指標 {name} は名前が使用済みのため除外しました。エントリーポイントの名前を変更してください。"
  out_of_memory: "デバイスのメモリが不足しました。cutoff_len か max_new_tokens を下げるか、メモリの多いデバイスを選んでください。"
  no_predictions: "このランにはダウンロードできる回答がありません。"
  top_p_range: "0 より大きく 1 以下の数値"
  no_training_rows: "{name} が {dataset} の行で学習された記録はありません。training_rows を外すか、その学習データを指定してください。"
  no_labels: "{dataset} の回答は 2〜2,000 個のラベルの集合ではありません。task を外すか、別の種類を指定してください。"
  no_answers: "{key} には回答を書くモデルが必要ですが、ステージ {stage} では回答を書きません。外してください。"

evaluate:
  dataset: "評価データ"
  dataset_help: "空欄ならランの検証データです。"
  against: "比較対象"
  against_help: "ベース、別のラン、または入力した任意のモデル。"
  own_base: "ベース"
  nothing: "なし"
  more: "詳細"
  forgetting: "忘却確認用データセット"
  forgetting_help: "学習データとは性質の異なる行を、同じ方法で評価します。"
  temperature: "温度"
  temperature_help: "空欄なら貪欲法です。"
  predictions_help: "抽出する行数。空欄なら、ラン自身のデータはランと同じ、それ以外は全行です。"
  as_in_run: "空欄ならランと同じです。"
  start: "評価"
  empty_title: "評価結果はまだありません"
  empty: "実行かモデルを選んで「評価」をクリックしてください。評価の一覧がここに表示されます。"
  training_rows: "学習した行"
  title: "モデルを評価"
  earlier: "これまでの評価"
  kind_rows: "自分の行で"
  kind_benchmarks: "忘れていないか"
  kind_endpoint: "デプロイ済みモデル"
  judge: "自由回答の審査モデル"
  rubric: "評価基準"
  task: "タスク"
  benchmarks: "ベンチマーク"
  benchmark_limit: "各タスクの例数"
  endpoint: "ベース URL"

run_option:
  top_k: {label: "Top-k", help: "温度を指定したとき、上位この個数のトークンからのみサンプリングします。0 は無制限です。"}
  repetition_penalty: {label: "繰り返しペナルティ", help: "1 より大きいと、プロンプトや回答にすでにあるトークンが選ばれにくくなります。"}
  num_expand: {label: "追加するブロック数", help: "等間隔に追加するブロックの数。モデルの層数を割り切れる必要があります。"}
  output_dir: {label: "出力フォルダー", help: "新しいか空のフォルダー。"}
  listing: "オプション ([--key value | key=value]... の形式):\n{options}"
  run_first: "RUN はオプションより前に指定します"
  default_system: {label: "システムプロンプト", help: "空欄ならランと同じです。"}
  temperature: {label: "温度", help: "0 なら評価時と同様、常に最も確率の高いトークンを選びます。"}
  top_p: {label: "Top-p", help: "累積確率がこの値になるまでの上位トークンからのみサンプリングします。"}
  max_new_tokens: {label: "回答の最大長", help: "トークン数。"}
  seed: {label: "シード", help: "サンプリングした回答を再現可能にします。"}
  compare: {label: "ベースと学習後を並べて表示", help: "ランの開始時のモデルの回答も表示します。"}
  devices: {label: "デバイス", help: "GPU の番号、または cpu。空欄ならランと同じです。"}
  host: {help: "待ち受けるアドレス。ループバック以外では TUNEBOARD_API_KEY にキーが必要です。"}
  port: {help: "ポート。省略時は 8000、0 なら任意の空きポート。"}
  max_batch_size: {help: "同時に生成する回答の数。既定は 64。"}
  max_requests: {help: "処理中と待機中の回答がこの数に達すると 429 を返します。既定は 128。"}
  export_dir: {label: "名前", help: "書き出し先。新規または空のフォルダーにしてください。"}
  export_format: {label: "形式", help: "merged はモデル全体、adapter は LoRA の重みのみ、gguf は llama.cpp と Ollama 用の単一ファイルです。"}
  infer_dtype: {label: "精度", help: "auto、bfloat16、float16、float32。auto は学習を保てる型を選びます。"}
  export_size: {label: "最大ファイルサイズ", help: "GB 単位。これより大きいモデルは分割します。"}
  gguf_type: {label: "GGUF の型", help: "auto は f16、f32 でしか学習を保てない場合は f32 です。q6_k、q5_k_m、q4_k_m、q4_0 には PATH 上の llama-quantize が必要です。"}
  export_hub_model_id: {label: "リポジトリ", help: "アップロード先の Hugging Face の owner/name。ログイン情報か HF_TOKEN を使います。新規の場合は非公開です。システムプロンプト、データセット名、設定、スコアが含まれます。"}
  export_allow_public: {label: "公開リポジトリを許可", help: "リポジトリが既にあり誰でも見られる場合でもアップロードします。"}

trained:
  not_training: "{name} は学習のランではないため、モデルがありません。学習したランを選んでください。"
  none_chosen: "ランが未選択です。先にモデルを学習するか、ランを選んでください。"

child:
  died: "モデルのプロセスが予期せず終了しました (ステータス {code})。誰も終了していなければ、メモリ不足と考えられます。出力は {log} にあります。"
  crashed: "モデルのプロセスが失敗しました: {reason}。詳細は llamaboard_cache/ の chat.log または export.log にあります。"
  disk_full: "ディスクがいっぱいです。空きを増やして再試行してください。"

chat:
  message: "メッセージ"
  placeholder: "メッセージを入力して Enter"
  send: "送信"
  stop: "停止"
  clear: "新しいチャット"
  unload: "アンロード"
  sampling: "サンプリングとデバイス"
  empty_title: "学習後のモデルに質問してみましょう"
  empty: "プロンプトは学習時とまったく同じ形式で渡されます。最初のメッセージでモデルを読み込みます。"
  not_loaded: "モデルは読み込まれていません。"
  loading: "{name} を読み込み中…"
  loaded: "{name} を {device} に読み込みました。"
  own_system: "ランのシステムプロンプト: {text}"
  ending:
    length: "回答の最大長で打ち切り"
    stopped: "停止"
  busy: "モデルはまだ回答中です (別のウィンドウの可能性もあります)。待つか、「停止」をクリックしてください。"
  gave_way: "ラン {name} にデバイスを譲るため、モデルをアンロードしました。"
  was_idle: "{minutes} 分間使われなかったため、モデルをアンロードしました。次のメッセージで再び読み込みます。"
  template_refused: "この会話はチャットテンプレートに拒否されました: {reason}。メッセージかシステムプロンプトを変更してください。"
  too_long: "この会話は {length} トークンですが、モデルの上限は {context} です。短くするか、新しいチャットを始めてください。"
  out_of_memory: "デバイスのメモリが不足しました。会話を短くするか、ベースとの比較をやめるか、別のデバイスを選んでください。"
  terminal_ready: "{name} とチャットします。clear で新しいチャット、exit で終了、Ctrl-C で回答を停止します。"
  terminal_prompt: "あなた: "
  attach: "添付"
  attached: "次のメッセージに添付: {names}"
  terminal_media: "/image PATH、/video PATH、/audio PATH のいずれかを入力すると、次のメッセージにファイルを添付できます。"

predict:
  option_dataset: "回答する行。学習で読めるものなら何でも使えます。"
  option_output: "書き出すファイル: .csv、.tsv、.xlsx、.jsonl、.json、.parquet。省略すると predictions/ に新しく作ります。"
  option_overwrite_output: "そのファイルがあれば置き換えます。"
  option_labels: "選択肢のラベル（カンマ区切りまたはファイル）。auto は分類器自身のラベル、none は自由記述です。"
  option_json_schema: "すべての回答が従う JSON スキーマ、またはそのファイル。"
  option_temperature: "既定の 0 は採点時と同じく常に最も確からしいトークンを選びます。"
  option_top_p: "累積確率がこの値に達するまでのトークンからのみ選びます。"
  no_dataset: "回答する行を --dataset FILE で指定してください。"
  bad_output: "出力 {path} は次のいずれかで終わるファイル名にしてください: {suffixes}。"
  output_is_input: "{path} は回答対象のファイルです。別の出力先を選んでください。"
  output_exists: "{path} は既にあります。別の出力先を選ぶか、--overwrite_output を付けて置き換えてください。"
  output_in_use: "予測 {name} が別の設定で {path} を書き込み中です。待つか、停止するか、別の出力先を選んでください。"
  few_labels: "labels には異なるラベルが 2 つ以上必要です。"
  unreadable_labels: "labels には auto、none、カンマ区切りの 2 つ以上のラベル、または 1 行 1 ラベルの UTF-8 ファイルを指定します。{path} を読めません: {reason}"
  unreadable_json_schema: "json_schema にはスキーマか、それを含む UTF-8 ファイルを指定します。{path} を読めません: {reason}"
  bad_schema: "json_schema は JSON オブジェクトにしてください: {reason}"
  repeated_column: "DataFrame に {column} という列が複数あります。名前を変えてください。"
  empty_dataframe: "DataFrame に行または列がありません。"
  without_effect: "次の設定はこの予測には影響しません: {keys}。"
  columns: "{file} の次の列でモデルに質問します: {mapping}。"
  columns_lacking: "この実行は {columns} も使って学習しましたが、{file} にはありません。別の名前であるなら columns で指定してください。"
  columns_differ: "この実行は {mapping} で質問されましたが、{file} には {lacking} がありません。列: {columns}。足りない列を追加するか、使う列を columns で指定してください。"
  no_header: "{file} の 1 行目 {name} は列名ではなくデータのようです。見出し行を追加するか、columns で列を指定してください。"
  no_questions: "回答できる行がありません。{file} の最初の行: {reason}"
  row_as_written: "{reason} 行の内容: {text}"
  too_long: "プロンプトは {length} トークンで、モデルが読めるのは最大 {context} です。"
  cut_off: "回答は max_new_tokens またはモデルのコンテキストにより {tokens} トークンで打ち切られました。"
  malformed_call: "モデルが読み取れないツール呼び出しを書きました。"
  too_many_rows: "ブックに入るのは最大 {limit} 行です。.csv か .parquet に書き出してください。"
  cell_too_long: "{row} 行目に、ブックの上限 {limit} 文字を超えるセルがあります。.csv か .jsonl に書き出してください。"
  column_taken: "入力に {column} という列が既にあるため、新しい列は {used} です。"
  goes_on: "{rows} 行のうち {done} 行は回答済みなので、そのまま使います。"
  starts_over: "前回の回答から行、重み、または設定が変わったため、すべての行に回答し直します。"
  input_changed: "使用中に行または重みが変わったため、何も書き出していません。予測をやり直してください。"
  out_of_memory: "デバイスのメモリが不足しました。per_device_eval_batch_size を下げるか別のデバイスを選び、再開してください。これまでの回答は残ります。"
  time_left: "残り {left}"
  done: "{rows} 行を {path} に書き出しました。"
  done_with_errors: "{rows} 行を {path} に書き出しました。うち {errors} 行は完全な回答がなく、理由は {column} 列にあります。"
  unfinished: "予測は {rows} 行中 {done} 行で終了しました。同じ指定で再度開始すると続きから進みます。"
  labels: "各行に {count} 個のラベルのうち最も確からしいものを付けます: {labels}。labels を none にするとモデルが自由に回答します。"
  options: "各行にその選択肢のうち最も確からしいものを付けます。labels を none にするとモデルが自由に回答します。"
  no_options: "この行には A. や B. で始まる行のような選択肢がありません。"
  column_renamed: "列 {column} を学習データの {trained} として使います。"
  column_filled: "{file} に {column} 列がないため、すべての学習行に共通の値を各行に使います: {text}"
  option_top_k: "温度を指定したとき、上位この個数のトークンからのみサンプリングします。0 は無制限です。"
  option_repetition_penalty: "1 より大きいと、プロンプトや回答にすでにあるトークンが選ばれにくくなります。"

api:
  ready: "{name} を {url} で提供中 (Ctrl-C で終了)"
  needs_key: "{host} で公開すると、誰でもモデルを使えてしまいます。先に {variable} に秘密の値を設定するか、--host を外してください。"
  cannot_listen: "サーバーは {host} のポート {port} で待ち受けできません。別の --port か --host を指定してください。"
  bad_key: "API キーがないか、誤っています。Authorization: Bearer KEY の形で送ってください。"
  foreign_host: "API キーがない場合、サーバーは localhost とループバックアドレス宛てにのみ応答します。"
  not_json: "本文は有効なテキストからなる JSON オブジェクトにしてください。"
  too_large: "ボディが {limit} MiB を超えています。小さくしてください。"
  unsupported: "{key} には対応していません。外してください。対応しているもの: {known}。"
  unknown_model: "{name} というモデルはここにありません。{served} を指定してください。"
  no_messages: "{key} は 1 件以上のメッセージのリストにしてください。"
  bad_message: "{key} にはロール（{roles}）とテキストの内容が必要です。user には image_url、input_audio と video_url、assistant には tool_calls も付けられます。"
  bad_stop: "{key} には 1〜{length} 文字の文字列を {count} 個まで指定できます。"
  bad_media: "{key} に base64 の data URL ではない画像、動画、音声があります。パスや Web アドレスは読み込みません。"
  not_sent_as_json: "本文は Content-Type: application/json で送ってください。"
  missing: "{key} は必須です。"
  invalid: "{key} は使えません: {reason}。"
  bad_prompt: "{key} はテキスト、トークン ID のリスト、またはそれらのリストにしてください。"
  bad_call: "{key} には名前のある function と、JSON オブジェクトの arguments が必要です。"
  bad_tool_choice: "{key} は none、auto、required のいずれかか、tools にある関数の指定にしてください。"
  no_call_format: "このモデルのチャットテンプレートのツール呼び出しは読み取れない形式です。{key} を外してください。"
  call_failed: "モデルは {key} を満たす呼び出しを書きませんでした。出力: {text}"
  unknown_route: "{method} {path} というルートはありません。ルートは /v1/models、/v1/chat/completions、/v1/completions です。"
  wrong_method: "{path} は {method} を受け付けません。"
  overloaded: "サーバーは同時に {limit} 件までしか回答できません。少し待って再試行してください。"
  too_many_choices: "このリクエストはサーバーの同時回答数 {limit} を超えています。{key} を下げるか、プロンプトを減らしてください。"
  out_of_memory: "デバイスのメモリが不足しました。少し待つか、会話を短くして再試行してください。"
  crashed: "サーバーは回答に失敗しました: {reason}。詳細はサーバーの出力にあります。"

export:
  start: "エクスポート"
  abort: "中止"
  hub: "Hugging Face にアップロード"
  name_help: "exports/ 配下の新しいフォルダー。空欄ならラン名から生成します。"
  format_help: "マージ済みはモデル全体です。アダプターにはベースモデルが必要です。GGUF は llama.cpp と Ollama 用です。"
  dtype_help: "auto は学習を保てる型を選びます。"
  merged: "マージ済み"
  adapter: "アダプター"
  gguf: "GGUF"
  empty_title: "エクスポートできます"
  empty: "エクスポートは新しいプロセスで読み込み直し、学習済みモデルと比較してから完了になります。チャットテンプレート、停止トークン、モデルカード、そして Ollama で動かせる場合は Modelfile が付きます。"
  file: "ファイル"
  size: "サイズ"
  phase:
    loading: "起動中"
    writing: "モデルを読み込み、ファイルを書き出し中"
    verifying: "新しいプロセスで読み込んで比較中"
    quantizing: "llama.cpp で量子化して再比較中"
    uploading: "アップロード中"
  done: "{name} を {path} にエクスポートしました"
  verified: "新しいプロセスで {type} として読み込み直しました。チャットテンプレートと終了トークンは学習時と同じで、最も確率の高い次トークンは {tokens} か所中 {agreeing} か所で学習したモデルと一致します (平均 KL ダイバージェンス {divergence})。"
  window: "llama.cpp はこのファミリーのスライディングウィンドウに対応していないため、ファイルのコンテキスト長は 1 ウィンドウ分 ({window} トークン) です。"
  uploaded: "{url} にアップロードしました"
  aborted: "エクスポートを中止しました。ファイルは残っていません。"
  upload_aborted: "アップロードを中止しました。エクスポート自体は完了しています。"
  busy: "別のエクスポートが実行中です。終了を待つか、中止してください。"
  no_dir: "フォルダーが未指定です。--export_dir DIR を追加してください。"
  exists: "{path} は既に存在し、エクスポートでは上書きしません。新しい名前にしてください。"
  outside: "{path} はワークスペースの外にあり、この画面からは書き込めません。コマンドラインを使ってください。"
  cannot_create: "export_dir の {path} を作成できません: {reason}。別の場所を選んでください。"
  no_adapter: "{name} はすべての重みを学習したため、アダプターがありません。export_format を merged か gguf にしてください。"
  no_quantizer: "gguf_type {type} には PATH 上に llama.cpp の {program} が必要です。llama.cpp をインストールするか、f16 か q8_0 を選んでください。"
  quantizer_failed: "{program} が失敗したため、エクスポートしませんでした: {reason}"
  llama_refused: "{program} がファイルを読めないため、エクスポートしませんでした。llama.cpp を更新してください。メッセージ: {reason}"
  gguf_family: "{name} は {family} モデルですが、GGUF を書き出せるのは {known} のみです。export_format を merged にしてください。"
  gguf_feature: "{name} が使う {feature} は GGUF ファイルで表現できません。export_format を merged にしてください。"
  gguf_tokenizer: "{name} のトークナイザーの分割方法に相当するものが llama.cpp に見つかりません。export_format を merged にしてください。"
  out_of_memory: "メモリ不足のため、エクスポートしませんでした。モデル全体がこのマシンの RAM に収まる必要があります。"
  lacks_tensor: "書き出したモデルにテンソル {name} がないため、エクスポートしませんでした。ランは変更されていません。"
  differs: "書き出したモデルが学習したモデルと異なるため (平均 KL ダイバージェンス {divergence}、{type} の許容値は {limit})、エクスポートしませんでした。より高精度の型かアダプターを試してください。"
  other_prompts: "書き出したトークナイザーとテンプレートではプロンプトが学習時と異なるため、エクスポートしませんでした。default_system とテンプレートに制御トークンがないか確認するか、別の export_format を試してください。"
  other_stops: "書き出したモデルは学習したモデルと同じ位置で止まらないため、エクスポートしませんでした。ランは変更されていません。"
  bad_repository: "export_hub_model_id に {name} は指定できません。owner/name の形で書いてください。"
  no_token: "アップロードには書き込み権限のある Hugging Face トークンが必要です。hf auth login でログインするか、Tuneboard の起動前に HF_TOKEN を設定してください。"
  hub_unreachable: "リポジトリ {name} を確認できません: {reason}。トークンと接続を確認してください。"
  repository_in_use: "リポジトリ {name} には Tuneboard がアップロードしたものではないモデルがあります。別の export_hub_model_id を選んでください。"
  upload_failed: "{name} へのアップロードに失敗しました: {reason}。エクスポートは {path} に完了しており、hf upload で送信できます。"
  verified_rewards: "新しいプロセスで {type} として読み込み直しました。チャットテンプレートは学習時と同じで、{tokens} 件のテキストに学習したモデルと同じ報酬を与えます (選好の平均 KL ダイバージェンス {divergence})。"
  needs_quantized_base: "このアダプターは {bits} ビットのベースモデルで学習されました。ベースを同じ方法で読み込まないと、回答がランと多少異なります。"
  merged_into_quantized: "アダプターは、ベースモデルの元の重みではなく、学習に使った {bits} ビットの値にマージされました。"
  needs_rope: "このアダプターにはランの RoPE スケーリングが必要ですが、peft は適用しません。モデルカードの手順で読み込むか、マージ済みモデルをエクスポートしてください。"
  no_modelfile: "Ollama は peft のアダプターを取り込めないため、Modelfile はありません。Ollama 用には export_format を gguf にしてください。"
  training_kept: "{type} では学習の約 {percent}% が残ります。エクスポートと学習済みモデルの差は、学習による変化の {share} です。"
  training_lost: "{type} では学習の約 {percent}% しか残りません。エクスポートと学習済みモデルの差は、学習による変化の {share} です。保つには型を auto のままにしてください。"
  training_unmeasured: "比較できる開始時のモデルがないため、{type} で学習がどれだけ残るかは不明です。すべて保つには型を auto のままにしてください。"
  widened: "{narrow} では学習の一部が失われうるため、{type} で書き出しました。"
  gguf_spaces: "llama.cpp は {name} の制御トークンの隣の空白を学習時と異なる形で置くため、プロンプトが変わります。export_format を merged にしてください。"
  gguf_yarn_rounded: "llama.cpp はこのファミリーの RoPE スケーリングの 2 つの境界を丸めますが、transformers は丸めません。そのため、長いプロンプトへの回答は学習時と多少異なることがあります。"
  gguf_short_context: "ファイルのコンテキスト長は {tokens} トークンです。これより長くすると、llama.cpp は短いテキストにも長いテキスト用の RoPE スケーリングを使います。"
  gguf_text_only: "このファイルには言語モデルしか入らないため、画像も音声も扱えません。残すには export_format を merged にしてください。"
  no_modelfile_template: "このチャットテンプレートは Ollama の言語で等価に書けず、別のプロンプトになるため、Modelfile はありません。"
  no_modelfile_import: "Ollama の safetensors 取り込みではこのモデルの {feature} が保たれないため、Modelfile はありません。Ollama 用には export_format を gguf にしてください。"
  no_modelfile_own_template: "Ollama はこのアーキテクチャに独自のチャットテンプレートを使い、別のプロンプトになるため、Modelfile はありません。このファイルは llama.cpp で実行してください。"
  no_modelfile_family: "Ollama が {family} モデルを safetensors から正しく取り込めることは確認されていないため、Modelfile はありません。gguf でエクスポートすれば、ほとんどのアーキテクチャで Modelfile が付きます。"
  repository_public: "リポジトリ {name} は公開されており、誰でもアップロードを読めます。非公開にするか、別の export_hub_model_id を選んでください。そこに公開するには export_allow_public をオンにしてください。"
  no_write_access: "このトークンでは {name} に書き込めません。書き込み権限のあるトークンと、自分のアカウントまたは組織のリポジトリを使ってください。"
  audience_private: "非公開リポジトリ {name} にアップロードします。見られるのは {owner}（組織の場合はそのメンバー）だけです。"
  audience_public: "公開リポジトリ {name} にアップロードします。誰でも閲覧、ダウンロードできます。"
  carries_card: "チャットテンプレートと、実行名、スコア、設定、データセット名（{datasets}）を記したモデルカードが含まれます。データの行は含まれませんが、モデルは学習したテキストを再現することがあります。"
  carries_system: "システムプロンプトの全文が含まれます: {text}"
  carries_tokens: "追加したトークンが含まれます: {text}"
  carries_path: "このマシン上のベースモデルのパスが含まれます: {path}"
  new_version: "{name} のモデルの新しいバージョンになります。以前のものはリポジトリの履歴に残ります。"
  title: "デプロイ用のモデルを書き出す"

card:
  origin: "Tuneboard で {base} をファインチューニングしたモデルです。ベースモデルとデータのライセンスが引き続き適用されます。"
  use: "使い方"
  use_merged: "```python\nfrom transformers import pipeline\nchat = pipeline(\"text-generation\", \"{location}\")\nprint(chat([{{\"role\": \"user\", \"content\": \"Hello\"}}], do_sample=False)[0][\"generated_text\"][-1][\"content\"])\n```\n"
  use_adapter: "```python\nfrom peft import AutoPeftModelForCausalLM\nfrom transformers import AutoTokenizer, GenerationConfig\nmodel = AutoPeftModelForCausalLM.from_pretrained(\"{location}\")\nmodel.base_model.model.generation_config = GenerationConfig.from_pretrained(\"{location}\")\ntokenizer = AutoTokenizer.from_pretrained(\"{location}\")\n```\n"
  use_gguf: "```sh\nllama-server --model {file} --jinja --temp 0\n```\n"
  scored_before: "ラン自体の重みを使い、貪欲法で回答したときのスコアです。"
  verification: "動作検証"
  settings: "学習設定"
  setting: "設定"
  value: "値"
  use_text_classification: "```python\nfrom transformers import AutoModelForSequenceClassification, AutoTokenizer\nmodel = AutoModelForSequenceClassification.from_pretrained(\"{location}\")\ntokenizer = AutoTokenizer.from_pretrained(\"{location}\")\n```\n"
  use_image_text_to_text: "```python\nfrom transformers import AutoModelForImageTextToText, AutoProcessor\nmodel = AutoModelForImageTextToText.from_pretrained(\"{location}\")\nprocessor = AutoProcessor.from_pretrained(\"{location}\")\n```\n"
  use_audio_text_to_text: "```python\nfrom transformers import AutoModelForSeq2SeqLM, AutoProcessor\nmodel = AutoModelForSeq2SeqLM.from_pretrained(\"{location}\")\nprocessor = AutoProcessor.from_pretrained(\"{location}\")\n```\n"
  use_ollama: "```sh\nollama create my-model --file Modelfile\n```\n"
  prepare_images: "他のツールは、このモデルの学習時のピクセル数の制限を知りません。学習したモデルと同じ回答を得るには、画像と動画を下のコードで前処理してからプロセッサに渡してください。"
  prepare_audio: "学習では、各クリップのチャンネルを平均し、プロセッサーのサンプリングレートに変換しました。モデルの上限より長いクリップはプロセッサーが切り詰めるため、先に分割してください。"

method:
  bits: "quantization_bit が {value} です。4 か 8、または空欄 (量子化なし) にしてください。"
  excludes: "{key} は {other} と併用できません。どちらかをオフにしてください。"
  stacks_plain_lora: "1 つのアダプターに合成できるのは通常の LoRA だけのため、create_new_adapter は {key} と併用できません。前のランをマージ済みモデルとしてエクスポートし、それを学習してください。"
  cannot_stack: "{adapter} は通常の LoRA ではないため (DoRA、OFT、未変換の PiSSA など)、他のアダプターと重ねられません。ベースモデルにマージし、それを model_name_or_path に指定してください。"
  oft_size: "oft_rank と oft_block_size は、一方だけを 0 より大きくし、もう一方を 0 にしてください。"
  refused: "これらの層にはアダプターを追加できません。{key} か additional_target を変更してください。peft のメッセージ: {reason}"
  not_on_experts: "{key} は MoE のエキスパートには使えません。オフにするか、lora_target に q_proj,k_proj,v_proj,o_proj など別の層を指定してください。"
  frozen_target: "{key} の {name} は、モデルの凍結された部分にあります。凍結を解除するか、別のモジュールを指定してください。"
  frozen_vocabulary: "トークンの追加には {name} の学習が必要ですが、凍結されています。freeze_language_model をオフにするか、トークンの追加をやめてください。"
  quantized_target: "additional_target の {name} は量子化されており、フル学習できません。lora_target に指定するか、quantization_bit を空欄にしてください。"
  quantized_already: "{name} は量子化済みです。quantization_bit を空欄にしてください。"
  needs_bitsandbytes: "quantization_bit には bitsandbytes が必要です。インストール方法: {command}"
  whole_and_lora: "重ねるアダプターの 1 つが {name} をフル学習し、別の 1 つがそこに LoRA を付けています。lora_target か additional_target を変更するか、前のアダプターをベースモデルにマージしてください。"
  pissa_rank: "pissa_init を使う場合、lora_rank の上限は、最も狭い対象層の幅である {most} です。"
  no_reference: "adapter_name_or_path のアダプターは、未変換の PiSSA のように読み込み時にベースモデルを書き換えるため、無効にしても参照モデルになりません。変換済みのものを使うか、ベースモデルにマージしてください。"
  earlier_changed: "adapter_name_or_path のアダプターが、チェックポイントの保存後に変更されています。元に戻すか、新しいランを開始してください。"
  nothing_trained: "この設定では学習する重みがありません。freeze_trainable_layers と凍結している部分を確認してください。"
  no_blocks: "{name} に繰り返しの層が見つからないため、Freeze で層を選べません。lora か full を使ってください。"
  no_rope: "{name} にはスケーリングできる回転位置埋め込みがありません。rope_scaling を none にしてください。"
  cannot_resize: "{name} のヘッドには追加トークン用の行を追加できません。add_tokens、add_special_tokens、resize_vocab を外してください。"
  token_moved: "アダプター {adapter} は {token} をトークン {id} として学習しましたが、ここでは別のトークンです。学習に使ったモデルを使い、追加トークンの異なるアダプターとは併用しないでください。"
  damaged_changes: "{path} を読み込めません ({reason})。このアダプターを作成したランからコピーし直してください。"
  stacked: "{names} の上に新しいアダプターを学習します。保存されるアダプターはそれを含むため、単独で読み込んでください。"
  rope_unneeded: "cutoff_len がモデルの位置数 {length} に収まるため、rope_scaling は適用しません。"
  experts_not_quantized: "bitsandbytes は、このモデルの大部分を占める MoE のスタックされたエキスパートを量子化しません。quantization_bit による節約はわずかです。"
  experts_without_pissa: "pissa_init は、スタックされたエキスパートとルーターには適用されません。それらのアダプターは LoRA と同様にゼロから始まります。"
  rope_without_length: "cutoff_len {cutoff} はモデルの {length} 位置に収まるため、rope_scaling: {kind} は効果がありません。cutoff_len を学習時の長さにするか、rope_scaling を削除してください。"
  untrainable_format: "{name} は {format} 形式で保存されており、インストール済みのパッケージでは学習できません。元のモデルを選び、quantization_bit を 4 にすると、ほぼ同じメモリで学習できます。"

services:
  needs_extra: "{key}: {name} に必要なパッケージが未インストールです。次を実行してください: {command}"

tracker:
  unknown: "report_to に {name} は指定できません。{known} から選ぶか、none にしてください。"
  none_installed: "report_to は all ですが、トラッカーがインストールされていません。none にするか、次を実行してください: {command}"
  reporting: "{name} に記録中: {place}"
  failed: "{name} でエラーが発生したため、このランの以降の記録は送りません: {reason}。学習には影響しません。"
  died: "{name} が予期せず終了したため、このランの以降の記録は送りません。学習には影響しません。"
  slow: "{name} が {seconds} 秒以内に完了せず、このランの記録が一部欠けている可能性があります。ラン自体のファイルは完全です。"

combination:
  refused: "{first} は {second} と併用できません。どちらかを変更してください。可能な組み合わせは docs/scaling.md にあります。"
  missing_extra: "{setting} に必要なパッケージが未インストールです。次を実行してください: {command}"

scaling:
  too_few_gpus: "{processes} 個のプロセスには同数の GPU が必要ですが、このランで使えるのは {gpus} 基です。num_processes を下げるか、デバイスを増やすか、devices を cpu にしてください。"
  no_such_node: "node_rank が {rank} ですが、nnodes が {nodes} の場合、マシン番号は 0 以上でその値未満です。"
  precisions_differ: "このランのデバイス間で計算精度が異なってしまいます。compute_type を全デバイスが対応するものにしてください。"
  fsdp2_too_old: "FSDP2 で 4 ビットの重みを扱うには torch 2.13 以降が必要ですが、現在は {version} です。torch を更新するか、backend を ddp か deepspeed にしてください。"
  only_ddp: "{name} は {format} 形式で保存されており、FSDP2 と DeepSpeed では扱えません。backend を ddp にするか、元のモデルを選んで quantization_bit を 4 にしてください。"
  not_under_zero3: "ZeRO ステージ 3 は、8 ビットの重みや DoRA を使う量子化済みの重みを分割できません。backend を fsdp2 にするか、zero_stage を 2 にしてください。"
  host_is_device: "GPU がない場合、ホストメモリへのオフロードは節約になりません。効果があるのは、single と ddp のバックエンドでのディスクへのオフロードだけです。"

deepspeed:
  missing: "DeepSpeed ファイル {path} は存在しません。deepspeed を修正するか、外して zero_stage と offload を設定してください。"
  malformed: "{path} は DeepSpeed の設定ではありません。zero_optimization の stage が 0〜3 の JSON オブジェクトにしてください。"
  refused: "{path} は {key} を有効にしていますが、Tuneboard では結果の厳密さを保てません。ファイルから削除してください。"
  disagrees: "{path} の {key} は {value} で、設定 {setting} と異なります。ファイルには \"auto\" と書き、値はその設定で指定してください。"
  unknown_auto: "{path} の {key} は \"auto\" ですが、Tuneboard には対応する値がありません。値を書くか、キーを削除してください。"
  as_stage_2: "{path} は ZeRO ステージ 2 未満を指定しています。同じ更新をより少ないメモリで行えるステージ 2 で実行します。"
  other_schedule: "{path} の scheduler は、lr_scheduler_type とウォームアップの設定が表すものと異なります。ファイルから削除し、スケジュールはそれらの設定で指定してください。"
  bad_value: "{path} は {key} を {value} にしていますが、DeepSpeed はこの値を使えません。値を直すか、キーを削除してください。"
  hysteresis: "{path} の fp16.hysteresis は効果がありません。オーバーフローしたステップはすぐに低い損失スケールでやり直されるため、その例は失われません。"
  lowered: "NVMe へのオフロードでは、{path} の {key} は {value} に下げられます。学習される内容は変わりません。"
  nvme_stage: "DeepSpeed が NVMe にオフロードできるのは ZeRO ステージ 3 だけです。そのステージを選ぶか、ホストメモリにオフロードしてください（offload_to: cpu、または DeepSpeed ファイルで \"device\": \"cpu\"）。"
  nvme_unbuilt: "DeepSpeed はここで NVMe 用の拡張をビルドできません。C++ コンパイラと、ヘッダー付きの libaio をインストールするか（Debian や Ubuntu では apt install g++ libaio-dev）、ホストメモリにオフロードしてください。DeepSpeed のメッセージ: {reason}"
  nvme_folder: "DeepSpeed は {path} にスワップできません: {reason}。DeepSpeed ファイルの nvme_path を、ダイレクト I/O ができるローカルディスク上の書き込み可能なフォルダーにしてください。"
  nvme_locked_memory: "DeepSpeed は NVMe 用のバッファをメモリにロックしますが、このプロセスは十分な量をロックできません。ulimit -l unlimited（Docker では --ulimit memlock=-1）で上限を上げるか、ホストメモリにオフロードしてください。"

ranks:
  failed: "ランク {rank} が失敗しました。{reason}"
  killed: "ランク {rank} が {signal} で強制終了されたため、他のランクも終了しました。SIGKILL の場合は、システムのメモリ不足の可能性があります。最後のチェックポイントから再開できます。"
  exited: "ランク {rank} が終了コード {code} で終了しました。原因はその出力を確認してください。"
  vanished: "ランク {rank} が何も出力せずに終了したため、他のランクも終了しました。そのマシンを確認し、最後のチェックポイントから再開してください。"
  hung: "他のランクが待つ間、ランク {rank} に {seconds} 秒間進捗がありませんでした。止まった箇所はログにあります。遅いだけなら、ddp_timeout を上げて再開してください。"
  all_hung: "どのプロセスにも {seconds} 秒間進捗がありませんでした。止まった箇所はログにあります。遅いだけなら、ddp_timeout を上げて再開してください。"
  not_started: "torchrun がプロセスを実行できませんでした ({reason})。複数マシンの場合は master_addr と master_port を確認してください。"
  no_first_node: "このランを管理するマシンがありません。いずれか 1 台で node_rank を 0 にして開始してください。"
  folder_not_shared: "ランク {rank} から {path} が見えません。ワークスペースは共有ディスクに置き、全マシンで同じパスにしてください。"

doctor:
  versions: "バージョン"
  devices: "デバイス"
  backends: "バックエンドと追加機能"
  usable: "使用可能"
  install: "未インストール: {command}"
  broken: "インストール済みですが読み込めません: {reason}"
  no_gloo: "この torch ビルドは分散処理に対応していません"
  device: "{name}: メモリ {memory}、計算精度 {precision}"
  verifying: "各方式で極小モデルを {precision} で学習し、素朴な学習ループと比較します"
  agrees: "一致 (最大差 {difference})"
  differs: "不一致 (最大差 {difference})"
  failed: "失敗: {reason}"
  timing: "ランダムな Llama に {precision} で LoRA を学習し、素朴なループと速度を比較します"
  speed: "速度は {median} 倍（{rounds} 回で {least}〜{most}）、最大メモリは {ours} MiB（素朴なループは {plain} MiB）"
  report_unwritable: "{path} に書き込めません: {reason}。--report に別のパスを指定してください。"

llamafactory:
  translated: "{key} は {settings} として適用します。"
  ignored:
    execution: "{key} は無視します。速度やメモリにのみ影響し、それらは Tuneboard が管理します。"
    records: "{key} は無視します。途中で記録や保存される内容にのみ影響します。"
    secret: "{key} は機密情報のため、使用も保存もしません。ハブのトークンは HF_TOKEN、MODELSCOPE_API_TOKEN、OPENMIND_HUB_TOKEN のいずれかに設定してください。"
    harmless: "{key} は無視します。この値では何も変わりません。"
    only_with: "{key} は無視します。{other} がないと効果がありません。"
  all_ignored: "結果に影響しないため無視します: {keys}。"
  refused: "{key} には対応していません。最も近い代替は {instead} です。"
  both: "{first}\n{second}"
  no_such_format: "このモデルにはチャットテンプレートがなく、Tuneboard は形式 {name} を生成できません。template を default か plain にするか、Jinja ファイルのパスを指定してください。"
  other_format: "このモデルのチャット形式は {name} ではないため、モデル付属のテンプレートを使います。"
  read_only: "{path} は LLaMA-Factory が作成したもので、Tuneboard は変更しません。別の output_dir で新しいランを開始してください。その重みから始めることもできます。"
  past_run: "LLaMA-Factory が作成したランです。Tuneboard では読み取り専用です。"
  not_resumable: "resume_from_checkpoint には、true か、output_dir にある Tuneboard のランの最新チェックポイントを指定してください。別の重みから続けるには、adapter_name_or_path か model_name_or_path に指定します。"
  unknown_model: "{name} はカタログにありません。フォルダーかハブ上の名前を入力してください。"
  only_scores: "この設定はモデルの評価のみを行います。「モデル」タブの「評価」を使うか、tuneboard train で実行してください。"
  left_out: "未対応の項目はフォームに反映されないため、ここから開始するランは元と異なります。"
  no_model: "ラン、設定ファイル、model_name_or_path のいずれかを指定してください。"
  every_gpu: "LLaMA-Factory と同様に、このファイルは見えている {count} 基の GPU すべてで学習し、バッチは GPU ごとの値です。減らすには devices を、その際にバッチを保つには global_batch_size も設定してください。"

megatron:
  refuses: "backend: megatron は {key}: {value} と併用できません。{key} を変更するか、別のバックエンドを選んでください。"
  processes: "{processes} 個のプロセスを割り振れません。tensor_model_parallel_size × pipeline_model_parallel_size × context_parallel_size は {size} です。合計が {size} の倍数になるよう num_processes を設定してください。"
  family: "backend: megatron は {family} モデルを学習できません。対応するファミリーは {families} です。fsdp2 など別のバックエンドを選んでください。"
  feature: "backend: megatron では、config に {key}: {value} を持つこのモデルを再現できません。fsdp2 など別のバックエンドを選んでください。"
  does_not_divide: "このモデルの {name} ({size}) を割り切れないため、{key} に {value} は指定できません。割り切れる値を選んでください。"
  fp8_needs: "fp8 には、Transformer Engine、Ada や Hopper 以降の GPU、パッキングした入力、compute_type: bf16 が必要です。fp8 をオフにするか、次でインストールしてください: {command}"
  fp8_width: "fp8 では行列の幅が {multiple} の倍数である必要がありますが、幅が {width} になる行列があります。tensor_model_parallel_size を下げるか、fp8 をオフにしてください。"
  expert_processes: "{processes} 個のプロセスを割り振れません。expert_model_parallel_size は各パイプラインステージのプロセス数を割り切る必要があります。合計が {size} の倍数になるよう num_processes を設定してください。"
  no_experts: "このモデルには分割するエキスパートがありません。expert_model_parallel_size: 1 にしてください。"
  only_dense_text: "{key} はエキスパートのないテキストモデルでのみ使えます。{key}: 0 にしてください。"
  short_stage: "このモデルのビジョンタワーは最初の {layers} 層に入力するため、それらはすべて最初のパイプラインステージに必要です。pipeline_model_parallel_size を下げてください。"
  adapter: "backend: megatron はこのアダプターの {name} を実行できません。対応するのは、各層の射影、ルーター、エキスパート、ビジョンタワーへの通常の LoRA です。lora_target か additional_target を変えるか、別のバックエンドを選んでください。"
  reference: "このアダプターは {name} を丸ごと学習しますが、backend: megatron は参照モデル用に元の重みを保持しません。ref_model にベースモデルを指定するか、別のバックエンドを選んでください。"

optimizer:
  bad_multiplier: "{key} に \"{entry}\" は使えません。各名前を 1 回ずつ、0 より大きい倍率とともに指定してください。例: connector: 10, score: 5"
  nesterov_needs_momentum: "{key} には 0 より大きいモメンタムが必要です。momentum を 0.9 などにしてください。"
  no_match: "{key} の {pattern} に一致する学習対象のパラメーターがありません。パラメーター名の構成要素: {known}。"
  nothing_for_muon: "Muon は隠れ線形層の行列が対象ですが、このランではそれを学習しません。別の optim を選んでください。"
  unused_embedding_rate: "loraplus_lr_ratio が空欄のとき、loraplus_lr_embedding は効果がありません。"
  no_balancing_loss: "このモデルには負荷分散損失がないため、moe_aux_loss_coef は効果がありません。"
  no_router_output: "moe_aux_loss_coef が設定されていますが、このモデルにはトークンをエキスパートに振り分ける層がありません。空欄にしてください。"
  no_target: "{key} の {name} を名前に含む学習対象の線形層がありません。対象の層: {known}。"
  nothing_for_badam: "BAdam は Transformer ブロックを対象としますが、この実行はブロックを学習しません。use_badam をオフにしてください。"
  no_such_block: "badam_start_block は {block} ですが、学習するブロックの番号は 0 から {last} です。その中から選んでください。"
  no_clipping: "max_grad_norm は効きません。層ごとの更新は勾配のノルムが分かる前に行われます。クリッピングするには galore_layerwise または apollo_layerwise をオフにしてください。"

groups:
  title: "パラメーターグループ"
  summary: "全 {total} パラメーター中 {trained} を学習します。学習率はスケジュール中の最大値です。"
  members: "パラメーター"
  count: "{count} パラメーター"
  rate: "学習率"
  weight_decay: "重み減衰"
  by_adamw: "AdamW で学習"
  plot: "層ごとの学習率"
  axis: "0 は埋め込み、1 は最初のブロックで、最後の正規化層とヘッドまで順に続きます。"
  unscaled: "層別減衰なし"

reshard:
  source: {label: "チェックポイント", help: "Meta 形式か transformers 形式のフォルダー。読み取るだけで変更しません。"}
  destination_help: "新規または空のフォルダー。"
  to: {label: "出力形式", help: "Meta は params.json とランクごとの .pth ファイルです。Transformers (hf) は Tuneboard が学習に使う形式です。"}
  shards: {label: "シャード数", help: "Meta ではモデル並列のランク数 (デフォルトは変換元と同じ)。transformers ではファイル数 (デフォルトは 1 ファイル約 4 GB まで)。"}
  experts: {label: "エキスパート", help: "transformers の MoE 用。メモリ上と同じくスタックするか、エキスパートごとの名前のテンソルに分けます。"}
  name: {label: "フォルダー名", help: "exports/ 配下の新しいフォルダー。空欄ならチェックポイント名から生成します。"}
  choice:
    meta: "Meta"
    hf: "Transformers"
    keep: "そのまま"
    stacked: "スタック"
    separate: "個別"
  start: "リシャード"
  abort: "中止"
  empty_title: "チェックポイントのリシャードと変換"
  empty: "Meta のチェックポイントを別のランク数に分割し直したり、Meta の配布モデルをファインチューニング用に変換したり、学習後のモデルを元の形式に戻したりできます。新しいフォルダーは完成してから現れます。"
  checking: "シャードを確認中"
  written: "{percent}% 完了"
  done: "{path} に書き出しました"
  aborted: "リシャードを中止しました。ファイルは残っていません。"
  busy: "別のリシャードが実行中です。終了を待つか、中止してください。"
  failed: "{path} に書き出せませんでした: {reason}"
  bad_choice: "{name} に {value} は指定できません。次から選んでください: {choices}。"
  bad_shards: "shards に {value} は指定できません。1 以上の整数にしてください。"
  bad_path: "使えないパスがあります: {reason}"
  not_checkpoint: "{path} はチェックポイントのフォルダーではありません。params.json と consolidated.00.pth、または config.json と重みのあるフォルダーを指定してください。"
  adapter: "{path} にはアダプターしかありません。先に tuneboard export でマージし、その出力をリシャードしてください。"
  inside_source: "{path} は、変更されることのない変換元の中にあります。別の場所のフォルダーを選んでください。"
  exists: "{path} は既に存在し、リシャードでは上書きしません。新しいフォルダーを選んでください。"
  cannot_create: "{path} を作成できません: {reason}。別のフォルダーを選んでください。"
  no_room: "出力には {needed} GB 必要ですが、{path} の空きは {free} GB です。空きを増やすか、別のディスクを選んでください。"
  experts_need_hf: "experts は transformers から transformers への変換でのみ有効です。外すか、transformers のフォルダーと --to hf を指定してください。"
  bad_rank: "rank {rank} と world_size {size} の組み合わせは不正です。0 <= rank < world_size となるよう両方を指定するか、両方とも省略してください。"
  no_fairscale: "呼び出し元のランクの特定には fairscale が必要です。次を実行してください: {command}"
  no_groups: "fairscale のモデル並列グループが未初期化です。先に initialize_model_parallel を呼び出すか、rank と world_size を指定してください。"
  not_object: "{path} に JSON オブジェクトがありません。モデル付属のファイルに戻してください。"
  bad_value: "{path} の {key} は使えません: {reason}。修正して再試行してください。"
  uneven_heads: "{path} の n_heads が n_kv_heads で割り切れません。修正して再試行してください。"
  no_expert_count: "{name} にはエキスパートがありますが、params.json に moe_args.num_experts がありません。追加してください。"
  bad_index: "{path} に、テンソルとファイルを対応付ける weight_map がありません。モデル付属のファイルに戻してください。"
  quantized: "{path} は量子化されており、スケールを引き継げません。量子化前のモデルを使ってください。"
  missing_shard: "{path} がありません。復元するか、チェックポイントをダウンロードし直してください。"
  too_few_shards: "{path} がありません。形状と params.json によるとシャードは {expected} 個のはずですが、{found} 個です。残りを復元するか、params.json を修正してください。"
  too_many_shards: "{path} は余分です。形状と params.json によるとシャードは {expected} 個のはずですが、{found} 個です。余分なものを削除するか、params.json を修正してください。"
  repeated_shard: "{path} と {other} の番号が同じです。どちらかを削除してください。"
  broken_shard: "{path} は途中で切れているか、チェックポイントではありません: {reason}。ダウンロードかコピーをやり直してください。"
  unsafe_shard: "{path} にはテンソルと単純な値以外のもの ({name}) が含まれます。コードが実行されるおそれがあるため、読み込みませんでした。重みだけのものを入手してください。"
  not_state_dict: "{path} は state dict ではありません。各テンソル名がテンソルに直接対応している必要があります。"
  unmappable: "{path} の {name} が通常のテンソルとして保存されていないか、ファイルが再パックされています。torch.save で保存し直してください。"
  lacks_tensor: "{other} にある {name} が {path} にありません。すべてのファイルが同じチェックポイントのものか確認してください。"
  other_shape: "{name} は {path} では {found} ですが、{other} では {expected} です。すべてのシャードが同じチェックポイントのものか確認してください。"
  copies_differ: "同じ値のはずの {name} が {other} と {path} で異なります。すべてのシャードが同じチェックポイントのもので、順序も正しいか確認してください。"
  unknown_tensor: "{name} は {other} と {path} で異なり、分割方法が不明です。削除するか、既知のテンソル名に変更してください。"
  against_params: "{path} の {name} は {found} で、params.json のヘッド数とエキスパート数を {shards} シャードに分けた形と合いません。シャードに欠けがないか、params.json がこのモデルのものか確認してください。"
  impossible_size: "モデルを {shards} シャードに分割できません。{name} は{what}。別のシャード数を選んでください。"
  unit:
    width: "サイズが {count} で、シャード数で割り切れません"
    query_heads: "アテンションヘッド (n_heads) が {count} 個で、シャード数で割り切れません"
    kv_heads: "KV ヘッド (n_kv_heads) が {count} 個ですが、ヘッド数とシャード数は一方が他方で割り切れる必要があります"
    vision_heads: "ビジョンヘッドが {count} 個で、シャード数で割り切れません"
  too_many_files: "{count} 個のテンソルでは {shards} シャードを埋められません。シャード数を減らしてください。"
  other_family: "{path} は {family} モデルのものですが、Meta 形式で書き出せるのは {known} のみです。"
  not_in_meta: "{path} の {feature} は Meta 形式で表現できません。このモデルは transformers 形式のまま使ってください。"
  not_dense: "{path} には {feature} が設定されていますが、transformers に変換できるのは dense な Llama モデルのみです。--to meta でのリシャードは可能です。"
  model_lacks: "{path} にテンソル {name} がありません。チェックポイントが完全か、設定ファイルがそのモデルのものか確認してください。"
  model_shape: "{path} の {name} は {found} ですが、モデルには {expected} が必要です。チェックポイントが完全か、設定ファイルがそのモデルのものか確認してください。"
  no_place: "{path} のテンソル {name} は、変換先に対応する場所がありません。モデルに不要なら削除してください。"
  expert_family: "{path} は {family} モデルですが、エキスパートを並べ替えられるのは {known} のみです。"
  bad_stack: "{path} の {name} は {found} で、{count} 個のエキスパートのスタックではありません。config.json を確認してください。"
  no_protobuf: "{path} の読み込みには protobuf が必要です。次を実行してください: {command}"
  taken_as_replicated: "配置が不明な {count} 個のテンソル ({name} など) は、各シャードに全体をコピーしました。モデルのコードがそれを想定しているか確認してください。"
  repeated_heads: "{heads} 個の KV ヘッドは、それぞれ隣接するランクに複製されています。llama-models など、自身でヘッドを複製しないコードでは n_kv_heads={shards} で構築してください。"
  beyond_metas_code: "Meta の Llama 3 のコードはこのモデルの {features} に対応していないため、ロジットが transformers と異なります。逆変換しても情報は失われません。"
  no_meta_tokenizer: "変換元に tokenizer.model がありません。結果を読み込むコードに必要なら、元の配布物からコピーしてください。"
  no_tokenizer: "{path} に tokenizer.model がないため、結果にトークナイザーは含まれません。学習前に、Hugging Face 版のモデルから tokenizer.json と tokenizer_config.json をコピーしてください。"
  bad_tokenizer: "{path} を変換できませんでした ({reason})。学習前に、Hugging Face 版のモデルから tokenizer.json と tokenizer_config.json をコピーしてください。"
  other_tokenizer: "{path} のトークン数は {found}、モデルは {expected} のため、変換しませんでした。学習前に、Hugging Face 版のモデルから tokenizer.json と tokenizer_config.json をコピーしてください。"
  base_tokenizer: "名前 {name} からベースモデルと判断し、{path} をチャットテンプレートなしで変換しました。チャットモデルの場合は、フォルダー名に Instruct を含めて変換し直してください。"
  chat_tokenizer: "フォルダー名からチャットモデルと判断し、{path} を Meta のチャット形式で変換しました。このテンプレートはツールの定義や呼び出しを出力しません。"
  stacked_only: "transformers は、エキスパートがスタックされた GPT-OSS しか読み込めません。この結果を読み込むには、--experts stacked で変換し直してください。"
  bad_checksum: "{path} は checklist.chk の MD5 値と一致しません。破損しているか変更されています。再ダウンロードしてください。意図して変更した場合は checklist.chk からその行を削除してください。"
  title: "チェックポイントの形式を変更"

stage:
  no_classifier: "transformers に {family} ファミリー用の score ヘッド付きテキスト分類器がないため、{name} は報酬モデルにできません。別のモデルを選んでください。"
  adapter_has_no_head: "アダプター {name} は言語モデル用のため、報酬モデルとして学習を続けられません。その上に新しく学習するには create_new_adapter: true にしてください。"
  reward_adapter: "アダプター {name} は、回答を生成せず採点する報酬モデル用です。stage: rm で使ってください。"
  reward_model_cannot: "{name} は回答を生成せず採点する報酬モデルのため、{action} は使えません。transformers の AutoModelForSequenceClassification で読み込んでください。"
  reward_model_compared: "{name} は回答を生成せず採点する報酬モデルです。stage: rm で、選好ペアでのみ評価できます。"
  no_rewards: "{name} は言語モデルのため、ステージ rm で評価する報酬がありません。報酬モデルか別のステージを選んでください。"
  reference_unused: "pref_loss: {loss} は参照モデルを使いません。ref_model を外すか、sigmoid、hinge、ipo のいずれかを選んでください。"
  no_weight: "kto_chosen_weight と kto_rejected_weight がどちらも 0 のため、フィードバックを学習できません。どちらかを上げてください。"
  one_kind_of_feedback: "学習データの全行が同じ良否ラベルです。KTO は良い回答と悪い回答の両方があると最も効果的です。kto_tag 列を確認してください。"
  reference_tokenizer: "参照モデル {reference} は {name} と語彙が異なり、確率を比較できません。同じトークナイザーの ref_model を選んでください。"
  reference_not_finite: "参照モデルによる {file} の {row} 行目の確率が NaN です。compute_type を fp32 にするか、別の ref_model を試してください。"
  reference_again: "保存済みの参照対数確率がないか、このランに合わないため、再計算します。"
  no_reference: "{name} はここで学習されたものではないため、参照モデルが不明です。ref_model を指定するか、参照モデルが不要な pref_loss: simpo で評価してください。"
  dropout_off: "ステージ {stage} ではモデルと参照モデルを比較できるようドロップアウトを無効にするため、lora_dropout は効果がありません。"
  scored_as_sft: "{dataset} にステージ {stage} に合う行がないため、教師ありファインチューニングと同じ方法で評価します。"
  other_vocabulary: "{base} と {tuned} は語彙が異なり、生テキストの損失を比較できません。--against none で個別に評価してください。"

curve:
  pair_accuracy: "ペア正解率"
  likelihood_accuracy: "採用回答が高尤度"
  feedback_accuracy: "フィードバック正解率"
  reward_margin: "報酬マージン"
  reward_chosen: "良い回答の報酬"
  reward_rejected: "悪い回答の報酬"
  sft_loss: "採用回答の損失"
  kl: "参照モデルとの KL"
  perplexity: "パープレキシティ"
  reward: "報酬"
  reward_std: "報酬のばらつき"
  completion_length: "生成文の長さ"
  cut_off_share: "途中で切れた割合"
  entropy: "エントロピー"
  no_signal_share: "報酬がすべて同じプロンプトの割合"
  clip_share: "クリップされたトークンの割合"
  value_loss: "価値の損失"
  sampler_drift: "サンプラーと学習側の差"
  training: "学習"
  validation: "検証"
  cross_entropy: "交差エントロピー"

online:
  no_reward: "ステージ {stage} には報酬が必要です。reward_funcs に FILE.py:FUNCTION か次のいずれかを指定してください: {known}。"
  unknown_reward: "reward_funcs の {name} は報酬ではありません。FILE.py:FUNCTION か次のいずれかを書いてください: {known}。"
  reward_twice: "reward_funcs に {name} が 2 回あります。1 回だけ書き、reward_weights で重みを増やしてください。"
  one_weight_each: "reward_weights の数は {weights} 個ですが、報酬は {rewards} 個です。報酬ごとに 1 つ指定してください。"
  bad_value: "{key} を読めません: {reason}。修正してください。"
  no_such_function: "{path} に関数 {name} がありません。reward_funcs の名前を修正してください。"
  file_in_run: "{path} は実行のフォルダー内にあり、誰から来たものか分からないため実行しません。内容を読んでワークスペースにコピーし、そのコピーを reward_funcs に指定してください。"
  cannot_import: "{path} をインポートできません: {reason}。ファイルを修正してください。トレースバックは実行のログにあります。"
  reward_failed: "報酬 {name} が {file} の {row} 行目で失敗しました: {cause}。"
  can_resume: "{reason} それまでのステップは保存されています。原因を直して実行を再開してください。"
  cause.raised: "{error} が発生しました"
  cause.hung: "reward_timeout の {seconds} 秒以内に戻りませんでした"
  cause.exited: "プロセスが終了しました"
  cause.not_a_list: "生成文ごとの報酬のリストではなく {value} を返しました"
  cause.wrong_count: "{count} 個の生成文に対して {returned} 個の報酬を返しました"
  cause.not_a_number: "有限の数か None が必要なところで {value} を返しました"
  needs_answers: "報酬 {name} は各行の答えと比べますが、行に答えがありません。columns: {{response: NAME}} のように列を指定するか、別の報酬を選んでください。"
  calls_unreadable: "{name} のチャットテンプレートからはツール呼び出しを読み戻せないため、報酬 tool_call は常に 0 になります。別のテンプレートか報酬を選んでください。"
  not_a_reward_model: "reward_model の {name} は言語モデルで、点数を出しません。stage: rm で学習するか、judge_model として使ってください。"
  greedy: "ステージ {stage} はランダムに引いた回答から学ぶため、temperature は {least} 以上が必要です。空欄にしてください。"
  raw_text: "生のテキストですが、このステージにはプロンプトが必要です。その列を prompt に割り当ててください。"
  unscored: "{file} の {row} 行目の生成文に当てはまる報酬がありませんでした。このような生成文からは学習せず、平均にも入れません。"
  no_grade: "審査モデルは {total} 個中 {count} 個の生成文に読み取れる評点を付けず、それらはこの報酬を得ません。多い場合は、より強い judge_model を選んでください。"
  no_signal: "{count} バッチ続けて、学習対象の生成文の報酬が同じプロンプトの他の生成文と変わらず、報酬からは何も学べていません。課題が難しすぎるか習得済みか、報酬が誤っている可能性があります。ロールアウトを確認してください。"
  drift: "ステップ {step} で、サンプリングと学習の対数確率がトークンあたり {difference} 異なり、丸め誤差を超えています。更新が偏ります。compute_type: fp32 か layout: padded を試してください。"
  out_of_memory: "生成文のサンプリング中にメモリが不足しました。per_device_eval_batch_size か max_new_tokens を下げるか、offload: optimizer を付けて再開してください。"
  written_teacher: "教師 {name} はエンドポイントか語彙が異なるため、行の回答の代わりに自分が書いた回答で教えます。lmbda と beta は効果がありません。"
  no_usable_answers: "教師は最初の {count} 件のプロンプトのどれにも、学習できる回答を返しませんでした。エンドポイントやテキスト専用の教師は画像・動画・音声を含む行に回答できず、推論する教師にはより大きな max_new_tokens が必要な場合があります。これを変更するか、別の teacher_model を選んでください。"
  unusable_answer: "教師は {file} の {row} 行目に学習できる回答を返さなかったため、この行は除きます。以後の同様の行は示しません。"
  open_rows_unscored: "評価用の {count} 行には比べる答えがないため採点しません。実行の検証損失が、それらを教師と比べて測ります。"
  sends_rows: "{key} は別のマシン {host} にあります。実行はプロンプトを送り、審査モデルには生成文と行の答えも送ります。"
  scored_by_reward: "ステージ {stage} の実行は報酬で採点されるため、{key} は効果がありません。回答を行の答えと比べるには stage=sft を付けてください。"

trial:
  no_rewards: "ステージ {stage} には試す報酬がありません。stage を grpo か ppo にしてください。"
  all_equal: "どのプロンプトでも全生成文の報酬が同じで、何も学べません。部分点を与える報酬を足すか、易しいプロンプトを使うか、先に例で微調整してください。"
  cut_off: "{total} 個中 {count} 個の生成文が {limit} トークンで切れ、報酬は未完の回答に対するものです。簡潔さを学ばせるのでなければ max_new_tokens を上げてください。"
  bad_answers: "{total} 行中 {count} 行で、データ自身の答えの点数が低くなっています（例: {file} の {row} 行目）。報酬が意図と違うものを見ている可能性があります。"
  prompt: "{file} の {row} 行目: {prompt}"
  own_answer: "[行の答え] {answer}"
  cut: "{text} [途中で切れました]"

reward:
  exact_match: {label: "完全一致", help: "推論の後の回答が行の答えと同じです。"}
  math: {label: "数学の答え", help: "書き方によらず、結果が行の答えと等しくなります。"}
  regex: {label: "正規表現", help: "生成文がパターンを含みます。"}
  json_schema: {label: "JSON スキーマ", help: "回答がスキーマを満たす JSON です。"}
  tool_call: {label: "正しいツール呼び出し", help: "呼び出しの名前と引数が行のものと同じです。"}
  length: {label: "長さ", help: "生成文が一定のトークン数以内で終わります。"}
  reasoning_format: {label: "推論の形式", help: "生成文が推論し、推論を閉じ、回答して終わります。"}
  reward_model: {label: "報酬モデル", help: "選好で学習したモデルの点数です。"}
  judge: {label: "審査モデル", help: "別の言語モデルが付ける 0 から 1 の評点です。"}

vision:
  limits_crossed: "{key} が {low} ({least}) を下回っています。前者を上げるか、後者を下げてください。"
  all_frozen: "{key} を使うと学習対象がなくなります。freeze_vision_tower か freeze_multi_modal_projector をオフにしてください。"
  only_language_model: "{name} はテキストのみで学習するため、freeze_language_model を使うと学習対象がなくなります。オフにしてください。"
  no_processor: "{name} には preprocessor_config.json がないため、画像や音声を扱えません。元のモデルからコピーしてください。"
  bad_processor: "{name} のプロセッサー設定は使えません: {reason}。元のモデルから preprocessor_config.json をコピーしてください。"
  no_placeholder: "{name} の設定は画像や音声をトークン {id} で表しますが、トークナイザーにありません。このモデルのトークナイザーを使ってください。"
  needs_av: "動画と音声のファイルを読むには PyAV が必要です: {command}"
  changed: "{file} の {row} 行目: データの読み込み後に {name} が変更または削除されました。元に戻してから再開してください。"
  changed_in_chat: "{name} が変更または削除されました。添付し直してください。"
  differs: "画像や音声があると Tuneboard の順伝播がモデル自身のものと一致しないため、結果を信頼できません。{reason}"
  text_only: "このモデルは、ここではテキストのみ扱えます。画像と動画には Qwen3.5 などの画像対応モデルが必要です。音声には Qwen2-Audio などのモデルが必要です。"
  no_video: "このモデルは画像を扱えますが、動画は扱えません。"
  unreadable: "{name} を画像や動画として読み込めません: {reason}"
  left_out: "チャットテンプレートが画像、動画、音声を省くか、重複させています。"
  caption:
    image: "{name} · {tokens} トークン"
    video: "{name} · {frames} フレーム · {tokens} トークン"

audio:
  family: "{name} は {family} 型の音声モデルで、Tuneboard では実行できません。次のいずれかの型のモデルを選んでください: {families}。"
  other_rate: "{key} は {rate} ですが、{name} は {own} Hz しか扱えません。空にしてください。各ファイルはモデルのレートに変換されます。"
  unreadable: "{name} を音声として読み込めません: {reason}"
  too_long: "{name} は {seconds} 秒以上ありますが、このモデルが聞けるのは {most} 秒までです。短いクリップに分けてください。"
  too_short: "{name} は {seconds} 秒しかなく、モデルには短すぎます。差し替えるか、その行を削除してください。"
  bad_samples: "音声には sampling_rate と、-1 から 1 のサンプルの array（またはチャンネルごとの配列）が必要です。"
  no_prompt: "音声とテキストはありますが、プロンプトがありません。次のように指定してください: columns: {{prompt: '{{{audio}}}書き起こしてください。', response: {text}}}"
  not_heard: "このモデルはここでは音声を扱えません。音声には Qwen2-Audio などのモデルが必要です。"
  no_images: "このモデルは音声を扱えますが、画像と動画は扱えません。"
  caption: "{name} · {seconds} 秒 · {tokens} トークン"

workspace:
  full: "{path} のディスクがいっぱいです。何も失われていません。空きを作ってやり直してください。"
  read_only: "{path} を使えません: {reason}。書き込めるようにするか、TUNEBOARD_HOME に書き込めるフォルダーを指定してください。"

provenance:
  moved: "実行 {run} は {name} から始まりましたが、そこにありません。移動した場合は {key}=NEW_PATH を付けてコマンドをやり直してください。同じ重みならどこにあっても使えます。"
  changed: "{name} の重みが変わっています。実行 {run} の出発点の重みではないため、その結果は当てはまりません。元の重みに戻すか、そのフォルダーを {key} に指定してください。"
  trained_further: "実行 {run} の開始後に {name} の重みが変わったため、その結果は当てはまりません。元の重みは残っています。{key}={path} を指定してください。"
  changed_on_hub: "実行 {run} の開始後に {name} の重みが変わったため、その結果は当てはまりません。使ったコミットは {commit} です。model_revision に指定するか、ダウンロードしてそのフォルダーを {key} に指定してください。"
  second_changed: "実行 {run} が {name} を {key} として使い始めてから重みが変わったため、再開できません。以前の重みに戻すか、この実行をもとに新しい実行を開始してください。"
  repeat_differs: "この実行は以前の実行の繰り返しですが、{difference}。"
  resume_differs: "実行を続けますが、{difference}。"
  other_weights: "{name} の重みが異なります"
  other_data: "{name} のデータが異なります"
  other_version: "{name} が {old} から {new} に変わっています"
  other_hardware: "ハードウェアが {old} から {new} に変わっています"

hub:
  forbidden: "{hub} が {name} へのアクセスを拒否しました (403): {reason}。利用制限がある場合は、そのページでライセンスに同意してください。{token} のトークンに読み取り権限があるか確認してください。"
  rate_limited: "{hub} へのリクエストが多すぎるため、今は {name} を取得できません (429): {reason}。{wait}{token} にトークンを設定すると上限が上がることがあります。"
  wait_seconds: "{seconds} 秒後にもう一度試してください。"
  wait_unknown: "待ち時間は示されていません。数分後にもう一度試してください。"
  names_outside: "データセット {name} はハブから取得したものですが、自身のダウンロードに含まれない {path} を指しているため、読み込みません。そのデータが必要なら dataset に自分で指定してください。"

job:
  crashed: "ジョブが失敗しました: {reason}。詳細は {log} にあります。"
  interrupted: "ジョブは完了する前にプロセスが終了されました。もう一度開始してください。出力は {log} にあります。"
  target_in_use: "別のジョブが {path} に書き込み中です。終了を待つか、中止するか、別のフォルダーを選んでください。"
  export_to: "{path} へのエクスポート"
  reshard_to: "{path} への再シャーディング"
  expand_to: "{path} への拡張"

lease:
  busy: "デバイスが空いていません: {who}"
  chat: "tuneboard chat が {name} で使用中です (プロセス {pid})。先にそのチャットを終了してください。"
  dashboard: "ダッシュボードのチャットが {name} で使用中です (プロセス {pid})。そこで「アンロード」をクリックしてください。"
  in_the_way: "ラン {name} がこのデバイスを待っています。このコマンドの終了後に開始されます。"
  queued: "ラン {name} が先に待機しています。終了を待つか、中止してください。"
  running: "ラン {name} が使用中です。終了を待つか、停止してください。"
  serve: "サーバーが {name} のために使用中です（プロセス {pid}）。先にそのターミナルかダッシュボードでサーバーを終了してください。"
  unknown: "別の Tuneboard プロセスが使用中です。少し待って再試行してください。"
