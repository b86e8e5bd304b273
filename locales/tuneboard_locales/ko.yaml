# This translation is model-written.
language_name: "한국어"
verbatim: "{text}"
did_you_mean: " 혹시 {name}인가요?"

field:
  model_name_or_path: {label: "모델", help: "목록에서 고르거나 Hugging Face 이름 또는 폴더를 입력하세요."}
  dataset: {label: "데이터셋", help: "하나 이상 고르거나 파일 또는 폴더 경로를 입력하세요."}
  finetuning_type: {label: "방식", help: "LoRA와 OFT는 작은 어댑터를, Freeze는 일부 레이어를 학습합니다. Full은 모든 가중치를 바꾸며 메모리가 훨씬 많이 필요합니다."}
  eval_dataset: {label: "홀드아웃 데이터셋", help: "학습에는 쓰지 않고 검증 곡선과 점수에만 씁니다."}
  val_size: {label: "홀드아웃 비율", help: "홀드아웃 데이터셋 대신 씁니다. 1 미만의 비율 또는 행 수입니다."}
  dataset_dir: {label: "데이터 폴더", help: "데이터 파일과 dataset_info.json이 있는 폴더입니다."}
  columns: {label: "열", help: "자체 매핑이 없는 데이터셋에서 각 열의 역할입니다. 예: {{prompt: col_a, response: col_b}}"}
  cutoff_len: {label: "컨텍스트 길이", help: "토큰 단위입니다. 모델의 컨텍스트 길이를 넘지 않습니다."}
  overlong: {label: "길이 초과 행", help: "뒷부분을 자르거나 행을 제외합니다."}
  max_samples: {label: "행 수 제한", help: "각 데이터셋의 앞쪽 행만 읽습니다."}
  mix_strategy: {label: "혼합", help: "데이터셋을 이어 붙이거나, 하나(under) 또는 전부(over)가 소진될 때까지 가중치대로 섞습니다. once는 각 행을 한 번씩 사용합니다."}
  interleave_probs: {label: "혼합 가중치", help: "데이터셋마다 하나씩 쉼표로 구분합니다. 비우면 균등합니다."}
  max_record_mb: {label: "최대 레코드 크기", help: "MiB 단위입니다. 더 큰 레코드가 있는 파일은 거부됩니다."}
  max_record_depth: {label: "최대 중첩 깊이", help: "한 레코드 안의 리스트와 객체 중첩 깊이입니다."}
  max_unpacked_mb: {label: "최대 압축 해제 크기", help: "MiB 단위이며 압축 파일과 통합 문서에 적용됩니다."}
  tokenized_path: {label: "저장된 토큰", help: "폴더입니다. 없거나 비어 있으면 토큰을 저장하고, 그렇지 않으면 그 안의 토큰으로 학습합니다."}
  streaming: {label: "데이터 스트리밍", help: "다운로드나 토큰 캐시 없이 학습하면서 행을 읽습니다. max_steps가 필요합니다."}
  buffer_size: {label: "셔플 버퍼", help: "한 번에 토큰화하고 섞는 스트리밍 예제 수입니다."}
  disable_shuffling: {label: "파일 순서 유지", help: "끄면 에포크마다 시드에 따라 섞습니다."}
  template: {label: "채팅 템플릿", help: "비우면 모델 자체 템플릿, plain은 단순 템플릿입니다. LLaMA-Factory의 템플릿 이름이나 Jinja 파일 경로도 됩니다."}
  default_system: {label: "시스템 프롬프트", help: "시스템 프롬프트가 없는 행에 씁니다."}
  enable_thinking: {label: "사고 모드", help: "끄면 답변에서 추론을 빼고 템플릿에도 알립니다. auto는 켜짐이지만, 여기서 끈 채로 학습한 모델에서는 꺼짐입니다."}
  train_on_prompt: {label: "프롬프트도 학습", help: "끄면 답변만 학습합니다."}
  mask_history: {label: "마지막 답변만 학습", help: "대화의 이전 답변은 읽기만 합니다."}
  stage: {label: "목표", help: "각 행에서 무엇을 배울지 정합니다. sft는 답변을, pt는 원문을 모방합니다. dpo는 선택된 답변과 거부된 답변의 쌍에서, kto는 좋음이나 나쁨이 표시된 답변에서 배웁니다. rm은 답변을 채점하는 모델을 학습합니다. grpo와 ppo는 보상으로 모델 자신의 답변을 개선하고, distill은 교사 모델에게서 배웁니다."}
  lora_rank: {label: "LoRA 랭크", help: "높을수록 더 많이 배울 수 있고 메모리도 더 씁니다."}
  lora_alpha: {label: "LoRA 알파", help: "업데이트에 알파/랭크를 곱합니다. 비우면 랭크의 2배입니다."}
  lora_dropout: {label: "LoRA 드롭아웃", help: "학습 중 버리는 어댑터 입력의 비율입니다."}
  lora_target: {label: "LoRA 레이어", help: "모듈 이름입니다. all은 헤드를 뺀 모든 선형 레이어입니다."}
  additional_target: {label: "전체 학습 모듈", help: "어댑터와 함께 통째로 학습합니다. 예: lm_head"}
  adapter_name_or_path: {label: "시작 어댑터", help: "이어서 학습할 어댑터의 폴더 또는 허브 이름입니다. 쉼표로 여러 개를 주면 마지막 것만 학습하고 나머지는 동결합니다."}
  trust_remote_code: {label: "모델 자체 코드 실행", help: "꼭 필요하고 신뢰할 수 있는 모델에만 켜세요."}
  learning_rate: {label: "학습률", help: "스케줄의 최고 학습률입니다. auto로 두면 규칙과 짧은 시험으로 고릅니다."}
  num_train_epochs: {label: "에포크", help: "데이터 전체를 반복하는 횟수입니다."}
  max_steps: {label: "스텝", help: "0보다 크면 에포크 대신 적용됩니다."}
  global_batch_size: {label: "배치 크기", help: "비우면 배치 크기 × 누적 스텝입니다."}
  tokens_per_step: {label: "스텝당 토큰 수", help: "예제 수 대신, 각 스텝을 이 토큰 수까지 채웁니다."}
  per_device_train_batch_size: {label: "장치당 배치 크기", help: "스텝당 예제 수만 정합니다. 메모리는 마이크로배치당 토큰 수에 따라 달라집니다."}
  gradient_accumulation_steps: {label: "누적 스텝", help: "배치 크기에 곱해집니다."}
  lr_scheduler_type: {label: "스케줄", help: "실행 중 학습률이 변하는 방식입니다."}
  warmup_steps: {label: "워밍업 스텝", help: "0보다 크면 워밍업 비율 대신 적용됩니다."}
  warmup_ratio: {label: "워밍업 비율", help: "학습률이 0에서부터 올라가는 스텝의 비율입니다."}
  optim: {label: "옵티마이저", help: "두 AdamW 이름은 같은 fused AdamW입니다. adamw_8bit, adafactor, muon은 상태를 더 적게 유지합니다."}
  adam_beta1: {label: "Adam 베타 1", help: "그래디언트 평균의 감쇠율입니다."}
  adam_beta2: {label: "Adam 베타 2", help: "그래디언트 제곱 평균의 감쇠율입니다."}
  adam_epsilon: {label: "Adam 엡실론", help: "나눗셈을 안정적으로 유지합니다."}
  weight_decay: {label: "가중치 감쇠", help: "정규화 레이어, 바이어스, 게인에는 적용되지 않습니다."}
  max_grad_norm: {label: "그래디언트 클리핑", help: "그래디언트 노름의 상한입니다. 0이면 클리핑을 끕니다."}
  seed: {label: "시드", help: "분할, 순서, 어댑터 초기화, 드롭아웃을 고정합니다."}
  packing: {label: "토큰 수로 스텝 채우기", help: "스텝당 토큰 수를 배치 크기 × 누적 스텝 × 최대 행 길이로 정합니다."}
  output_dir: {label: "실행 이름", help: "대시보드에서는 이름 또는 saves/ 아래의 폴더입니다. 비우면 현재 시각으로 만듭니다."}
  logging_steps: {label: "로그 간격", help: "스텝 수, 전체 대비 비율(1 미만) 또는 epoch입니다. 첫 스텝과 마지막 스텝은 항상 기록합니다."}
  eval_steps: {label: "검증 간격", help: "스텝 수, 전체 대비 비율(1 미만) 또는 epoch입니다. 비우면 실행당 5회이며, 끝날 때는 항상 검증합니다."}
  max_new_tokens: {label: "최대 답변 길이", help: "채점용 답변을 쓸 때의 토큰 수입니다. 비우면 기대 답변에 맞춥니다. grpo, ppo, distill에서는 학습에 쓰는 생성문도 제한하며, 비우면 512이고 ppo는 1024입니다."}
  num_beams: {label: "빔 수", help: "1보다 크면 채점과 예측의 답변을 빔 서치로 생성하며 더 느립니다."}
  length_penalty: {label: "길이 페널티", help: "빔의 로그 확률을 길이의 이 값 제곱으로 나누므로, 값이 클수록 긴 답변에 유리합니다."}
  max_predictions: {label: "생성할 답변 수", help: "홀드아웃 행에서 뽑을 표본 수이며, 비우면 전부입니다. 손실은 항상 전부로 계산합니다."}
  save_steps: {label: "체크포인트 간격", help: "스텝 수, 전체 대비 비율(1 미만) 또는 epoch입니다. auto는 500이며 저장이 느리면 횟수를 줄입니다. 끝날 때와 중지할 때도 저장합니다."}
  save_minutes: {label: "체크포인트 시간 간격", help: "직전 체크포인트 이후의 시간(분)입니다. auto는 10이며 저장이 느리면 길어집니다. 이 중 최신 2개를 보관합니다."}
  save_total_limit: {label: "보관할 체크포인트 수", help: "최신 체크포인트와, 필요하면 최적 체크포인트를 보관합니다. 비우면 전부입니다."}
  early_stopping_steps: {label: "조기 종료", help: "이 횟수만큼 연속으로 검증 손실이 줄지 않으면 종료합니다."}
  load_best_model_at_end: {label: "최적 체크포인트 사용", help: "검증 손실이 가장 낮은 스텝을 결과로 삼습니다."}
  overwrite_output_dir: {label: "덮어쓰기", help: "이름이 같은 이전 실행의 결과를 삭제합니다."}
  devices: {label: "디바이스", help: "사용할 GPU 번호 또는 cpu입니다. 비우면 먼저 비는 것을 씁니다."}
  compute_type: {label: "정밀도", help: "auto는 디바이스에서 잘 동작하고 빠른 것을 고릅니다."}
  layout: {label: "레이아웃", help: "패킹된 마이크로배치에는 패딩이 없습니다. auto는 모델이 지원하면 패킹합니다."}
  micro_batch_tokens: {label: "마이크로배치당 토큰 수", help: "숫자 또는 auto입니다. 메모리와 속도가 바뀝니다. 드롭아웃, 8비트 가중치, MoE 균형 손실을 쓸 때 말고는 업데이트가 같습니다."}
  gradient_checkpointing: {label: "그래디언트 체크포인팅", help: "메모리를 아끼는 대신 느려집니다. auto는 필요할 때만 켭니다."}
  backend: {label: "백엔드", help: "프로세스가 여럿일 때 auto는 모델이 디바이스 하나에 들어가면 DDP, 아니면 FSDP2입니다."}
  num_processes: {label: "프로세스 수", help: "머신당 개수입니다. 비우면 선택한 GPU마다 하나, 선택하지 않았으면 1입니다."}
  share_prefixes: {label: "프리픽스 공유", help: "결과가 정확히 같을 때, 예제들의 공통 앞부분을 한 번만 계산합니다."}
  compile_kernels: {label: "커널 컴파일", help: "정규화, 회전 임베딩, 게이트 활성화, 손실을 컴파일합니다. auto는 측정 결과 이득이 있을 때만 컴파일합니다."}
  predict_with_generate: {label: "학습 중 답변 채점", help: "검증마다 답변도 생성해 점수를 그래프로 그립니다. 느려지지만 학습 결과는 같습니다."}
  per_device_eval_batch_size: {label: "동시 생성 답변 수", help: "한 번에 생성하는 최대 개수이며, 비우면 64입니다. 적을수록 메모리를 덜 씁니다."}
  use_rslora: {label: "랭크 안정화 LoRA", help: "업데이트에 알파/√랭크를 곱합니다. 랭크가 높을 때 도움이 됩니다."}
  use_dora: {label: "DoRA", help: "각 가중치 행의 크기도 학습합니다. 느리지만 낮은 랭크에서 더 나을 때가 많습니다."}
  pissa_init: {label: "PiSSA 초기화", help: "각 가중치의 가장 큰 특잇값들로 어댑터를 초기화합니다. 랭크가 2배인 일반 LoRA로 저장됩니다."}
  pissa_iter: {label: "PiSSA 반복 횟수", help: "고속 특잇값 분해의 반복 횟수입니다. -1은 정확한 분해를 쓰며 느립니다."}
  oft_rank: {label: "OFT 블록 수", help: "레이어당 회전 블록 수입니다. 이 값과 블록 크기 중 하나는 0으로 두세요."}
  oft_block_size: {label: "OFT 블록 크기", help: "각 회전 블록의 너비입니다. 이 값과 블록 수 중 하나는 0으로 두세요."}
  oft_target: {label: "OFT 레이어", help: "적용할 레이어 이름을 쉼표로 구분합니다. all은 헤드를 뺀 모든 선형 레이어입니다."}
  module_dropout: {label: "OFT 드롭아웃", help: "학습 패스마다 제외하는 회전 블록의 비율입니다."}
  create_new_adapter: {label: "새 어댑터 쌓기", help: "지정한 어댑터를 동결하고 그 위에 새 어댑터를 학습합니다. 저장되는 어댑터에는 기존 어댑터도 포함됩니다."}
  quantization_bit: {label: "양자화", help: "4 또는 8이면 베이스 모델을 해당 비트로 로드합니다(QLoRA). 메모리를 아끼는 대신 느려집니다. 비우면 양자화하지 않습니다."}
  quantization_type: {label: "4비트 타입", help: "정규 분포를 따르는 가중치에는 nf4가 가장 적합합니다."}
  double_quantization: {label: "이중 양자화", help: "스케일도 양자화해 가중치당 약 0.4비트를 아낍니다."}
  freeze_trainable_layers: {label: "학습할 레이어 수", help: "마지막 N개 레이어를, 음수이면 처음 N개를 학습합니다. LLaMA Pro에서는 새 블록의 수입니다."}
  use_llama_pro: {label: "LLaMA Pro", help: "모델 탭의 확장 또는 tuneboard expand로 추가한 블록만 학습합니다."}
  freeze_trainable_modules: {label: "레이어 내 학습 모듈", help: "mlp, self_attn 등을 쉼표로 구분하거나 all을 입력하세요."}
  freeze_extra_modules: {label: "기타 학습 모듈", help: "embed_tokens, norm, lm_head 등 레이어 밖의 모듈을 쉼표로 구분합니다."}
  add_tokens: {label: "새 토큰", help: "어휘에 추가할 토큰을 쉼표로 구분합니다. 임베딩과 헤드도 함께 학습됩니다."}
  add_special_tokens: {label: "새 특수 토큰", help: "새 토큰과 같지만 특수 토큰으로 표시되어 디코딩할 때 생략할 수 있습니다."}
  resize_vocab: {label: "어휘 크기 조정", help: "토크나이저의 모든 토큰에 대응하는 행을 모델에 만들고 임베딩과 헤드를 학습합니다. 새 토큰이 있으면 자동 적용됩니다."}
  rope_scaling: {label: "RoPE 스케일링", help: "최대 행 길이가 컨텍스트보다 길면 그에 맞게 모델의 위치 범위를 늘립니다."}
  neftune_noise_alpha: {label: "NEFTune 노이즈", help: "학습 중 임베딩에 이 크기의 노이즈를 더합니다. 보통 5이며, 비우면 끕니다."}
  moe_aux_loss_coef: {label: "전문가 밸런싱", help: "MoE 밸런싱 손실의 가중치입니다. 비우면 끕니다."}
  hub_name: {label: "모델 허브", help: "폴더가 아닌 모델을 가져올 곳입니다. auto는 USE_MODELSCOPE_HUB, USE_OPENMIND_HUB 또는 LlamaBoard 사용자 설정에서 달리 정하지 않으면 Hugging Face입니다."}
  model_revision: {label: "모델 버전", help: "허브에 있는 모델의 브랜치, 태그 또는 커밋입니다. 폴더에는 버전이 하나뿐입니다."}
  cache_dir: {label: "다운로드 폴더", help: "다운로드한 모델을 보관할 곳입니다. 비우면 허브의 기본 캐시입니다."}
  report_to: {label: "트래커", help: "곡선과 점수를 tensorboard, wandb, mlflow에도 보냅니다. 쉼표로 구분하며, all은 설치된 것 전부입니다."}
  run_name: {label: "트래커 표시 이름", help: "Weights & Biases와 MLflow에서 쓸 실행 이름입니다. 비우면 폴더 이름입니다."}
  zero_stage: {label: "ZeRO 단계", help: "2는 그래디언트와 옵티마이저 상태를, 3은 가중치까지 샤딩합니다. 선택하면 DeepSpeed를 씁니다."}
  deepspeed: {label: "DeepSpeed 파일", help: "직접 작성한 JSON 설정입니다. auto 값은 자동으로 채워집니다."}
  offload: {label: "오프로드", help: "optimizer, weights, activations 중에서 고릅니다. 디바이스 메모리를 아끼는 대신 느려집니다."}
  offload_to: {label: "오프로드 위치", help: "auto는 GPU가 있으면 호스트 메모리, 없으면 디스크입니다."}
  nnodes: {label: "머신 수", help: "모든 머신이 같은 경로로 작업 공간에 접근할 수 있어야 합니다."}
  node_rank: {label: "이 머신의 번호", help: "0부터 시작합니다. 0번 머신이 실행을 관리합니다."}
  master_addr: {label: "첫 머신의 주소", help: "다른 머신에서 접속할 때 쓰는 주소입니다."}
  master_port: {label: "첫 머신의 포트", help: "머신들이 서로 연결되는 포트입니다."}
  rdzv_id: {label: "랑데부 이름", help: "이름을 지정하면 torchrun의 c10d 랑데부로 머신들을 연결합니다."}
  ray_num_workers: {label: "Ray 워커 수", help: "1보다 크면 실행이 Ray로 가며, 워커마다 GPU를 하나 씁니다."}
  ray_init_kwargs: {label: "Ray 옵션", help: "{{address: auto}} 같은 ray.init 키워드입니다. 지정하면 워커가 하나여도 Ray로 갑니다."}
  ddp_timeout: {label: "무응답 제한 시간", help: "초 단위입니다. 다중 프로세스가 이 시간 동안 진행되지 않으면 실행이 실패합니다."}
  tensor_model_parallel_size: {label: "텐서 병렬화", help: "각 레이어의 행렬을 나눠 맡는 프로세스 수입니다. 한 머신 안에 두는 것이 좋습니다."}
  pipeline_model_parallel_size: {label: "파이프라인 병렬화", help: "연속된 레이어를 균등하게 나눠 맡는 프로세스 수입니다."}
  context_parallel_size: {label: "컨텍스트 병렬화", help: "각 행의 토큰을 나눠 맡는 프로세스 수입니다. 긴 행에 씁니다."}
  expert_model_parallel_size: {label: "전문가 병렬화", help: "MoE 모델에서 각 레이어의 전문가를 나눠 맡는 프로세스 수입니다."}
  sequence_parallel: {label: "시퀀스 병렬화", help: "텐서 병렬화와 함께 행렬 사이의 활성값도 나눠 메모리를 아낍니다."}
  use_distributed_optimizer: {label: "분산 옵티마이저", help: "fp32 가중치와 옵티마이저 상태를 복제본끼리 나눠 메모리를 아낍니다."}
  overlap_grad_reduce: {label: "그래디언트 합산 겹치기", help: "마지막 역전파가 진행되는 동안 복제본의 그래디언트를 합산합니다."}
  overlap_param_gather: {label: "가중치 수집 겹치기", help: "다음 순전파 동안 갱신된 가중치를 모읍니다. 그래디언트 합산도 함께 겹칩니다."}
  fp8: {label: "FP8", help: "행렬 곱을 8비트로 계산합니다. Transformer Engine과 Ada, Hopper 이상의 GPU가 필요합니다."}
  mtp_num_layers: {label: "멀티 토큰 예측", help: "각각 한 토큰씩 더 앞을 예측하도록 학습하는 추가 레이어입니다. 학습에만 쓰입니다."}
  mtp_loss_scaling_factor: {label: "멀티 토큰 가중치", help: "주 손실에 더해지는 추가 레이어 평균 손실의 비중입니다."}
  momentum: {label: "모멘텀", help: "0은 일반 SGD이며, 보통 0.9를 씁니다."}
  nesterov: {label: "Nesterov 모멘텀", help: "모멘텀이 0보다 커야 합니다."}
  use_galore: {label: "GaLore", help: "각 행렬의 그래디언트를 낮은 랭크로 투영하고, 그만큼의 옵티마이저 상태만 유지합니다."}
  use_apollo: {label: "APOLLO", help: "낮은 랭크 투영에서 구한 계수로 각 행렬의 그래디언트를 조정하므로 상태가 적습니다."}
  galore_target: {label: "GaLore 대상 레이어", help: "선형 레이어 이름의 일부를 쉼표로 구분해 적습니다. all은 출력 헤드를 뺀 전부입니다."}
  galore_rank: {label: "GaLore 랭크", help: "투영된 그래디언트의 랭크입니다. 클수록 옵티마이저 상태가 늘어납니다."}
  galore_update_interval: {label: "GaLore 투영 갱신 간격", help: "이 스텝 수마다 투영을 새로 만듭니다."}
  galore_proj_type: {label: "GaLore 투영 방향", help: "std는 행렬의 짧은 쪽을, left는 행을, right는 열을 랭크만큼 줄입니다."}
  galore_layerwise: {label: "레이어별 GaLore", help: "역전파 중에 각 가중치를 갱신하고 그래디언트를 해제합니다. 한 스텝은 장치 하나의 마이크로배치 하나가 되며 클리핑은 하지 않습니다."}
  apollo_target: {label: "APOLLO 대상 레이어", help: "선형 레이어 이름의 일부를 쉼표로 구분해 적습니다. all은 출력 헤드를 뺀 전부입니다."}
  apollo_rank: {label: "APOLLO 랭크", help: "투영된 그래디언트의 랭크입니다. 클수록 옵티마이저 상태가 늘어납니다."}
  apollo_update_interval: {label: "APOLLO 투영 갱신 간격", help: "이 스텝 수마다 투영을 새로 만듭니다."}
  apollo_proj_type: {label: "APOLLO 투영 방향", help: "std는 행렬의 짧은 쪽을, left는 행을, right는 열을 랭크만큼 줄입니다."}
  apollo_layerwise: {label: "레이어별 APOLLO", help: "역전파 중에 각 가중치를 갱신하고 그래디언트를 해제합니다. 한 스텝은 장치 하나의 마이크로배치 하나가 되며 클리핑은 하지 않습니다."}
  galore_scale: {label: "GaLore 스케일", help: "투영되는 행렬의 갱신량에 곱합니다."}
  apollo_scale: {label: "APOLLO 스케일", help: "이 값의 제곱근을 투영되는 행렬의 갱신량에 곱합니다."}
  apollo_proj: {label: "APOLLO 투영 방식", help: "random은 비용이 거의 없고, svd는 그래디언트의 주요 방향을 따릅니다."}
  apollo_scale_type: {label: "APOLLO 조정 단위", help: "채널마다 계수 하나, 또는 텐서 전체에 계수 하나입니다."}
  use_badam: {label: "BAdam", help: "모델을 한 부분씩 학습하며, 그 부분의 그래디언트와 상태만 유지합니다."}
  badam_mode: {label: "BAdam 분할 방식", help: "layer는 블록을 하나씩, ratio는 모든 가중치의 일부씩 학습합니다."}
  badam_switch_mode: {label: "BAdam 블록 순서", help: "블록을 학습하는 순서입니다. fixed는 한 블록에 머뭅니다."}
  badam_switch_interval: {label: "BAdam 블록당 스텝 수", help: "한 블록을 이어서 학습하는 스텝 수입니다. -1이면 바꾸지 않습니다."}
  badam_start_block: {label: "BAdam 시작 블록", help: "학습하는 블록 중에서 0부터 셉니다. 비워 두면 순서에 따릅니다."}
  badam_update_ratio: {label: "BAdam 갱신 비율", help: "각 가중치에서 한 번에 학습하는 비율이며, 100 스텝씩 이어집니다."}
  badam_mask_mode: {label: "BAdam 마스크", help: "학습하는 원소가 서로 이웃하는지, 가중치 전체에 흩어지는지 정합니다."}
  use_adam_mini: {label: "Adam-mini", help: "행이나 어텐션 헤드마다 2차 모멘트를 하나만 두는 AdamW로, 상태가 절반이 됩니다."}
  muon_momentum: {label: "Muon 모멘텀", help: "은닉 행렬에 적용됩니다. 나머지는 AdamW로 학습합니다."}
  decoder_weight_decay: {label: "디코더 가중치 감쇠", help: "타워나 인코더가 있을 때 언어 모델과 헤드에 적용됩니다. 비우면 나머지와 같습니다."}
  no_weight_decay: {label: "가중치 감쇠 제외", help: "추가로 제외할 이름입니다. 예: embed_tokens"}
  layer_decay: {label: "레이어별 감쇠", help: "각 레이어는 바로 위 레이어의 학습률에 이 계수를 곱한 값으로 학습합니다."}
  no_layer_decay: {label: "레이어별 감쇠 제외", help: "깊이와 관계없이 원래 학습률을 유지할 이름입니다."}
  lr_multipliers: {label: "학습률 배수", help: "이름별 배수입니다. 예: connector: 10, score: 5"}
  loraplus_lr_ratio: {label: "LoRA+ 비율", help: "LoRA의 B 행렬을 이 배수만큼 빠르게 학습합니다. 보통 16이며, 비우면 끕니다."}
  loraplus_lr_embedding: {label: "LoRA+ 임베딩 학습률", help: "LoRA+에서 임베딩에 붙은 어댑터의 B 행렬 학습률입니다."}
  pref_loss: {label: "선호도 손실", help: "sigmoid는 일반 DPO입니다. sigmoid, hinge, ipo는 참조 모델과 비교하고, orpo와 simpo는 참조 모델이 필요 없습니다."}
  pref_beta: {label: "베타", help: "보상의 스케일입니다. 높을수록 참조 모델에 가깝게 유지됩니다. orpo에서는 오즈비의 가중치이며, simpo에는 2 정도가 적당합니다."}
  pref_ftx: {label: "SFT 가중치", help: "선호 답변이나 좋은 답변의 지도 학습 손실을 이만큼 더해 그 확률을 높게 유지합니다."}
  use_dft_loss: {label: "DFT 손실", help: "모델이 부여한 확률로 각 토큰에 가중치를 줍니다. 검증에는 교차 엔트로피를 씁니다."}
  use_asft_loss: {label: "ASFT 손실", help: "DFT에 참조 모델에서 멀어지는 데 대한 페널티를 더합니다. 참조 모델은 매 스텝 실행됩니다."}
  asft_alpha: {label: "ASFT 앵커 가중치", help: "참조 모델과의 KL 발산에 주는 가중치입니다."}
  use_eaft_loss: {label: "EAFT 손실", help: "해당 위치에서 모델이 얼마나 불확실한지로 각 토큰에 가중치를 주어, 확신하는 내용을 덜 잊게 합니다."}
  eaft_alpha: {label: "EAFT 지수", help: "각 토큰 가중치의 거듭제곱 지수입니다. 0이면 일반 교차 엔트로피입니다."}
  dpo_label_smoothing: {label: "레이블 스무딩", help: "선호가 뒤바뀌었을 것으로 예상되는 쌍의 비율입니다(0.5 미만)."}
  simpo_gamma: {label: "목표 마진", help: "선호 답변의 보상이 비선호 답변보다 얼마나 높아야 하는지 정합니다."}
  ld_alpha: {label: "길이 둔감화", help: "LD-DPO: 긴 답변에서 짧은 답변의 길이를 넘는 토큰의 가중치입니다. 비우면 모두 같습니다."}
  kto_chosen_weight: {label: "좋은 답변 가중치", help: "좋은 답변이 더 적으면 높이세요."}
  kto_rejected_weight: {label: "나쁜 답변 가중치", help: "나쁜 답변이 더 적으면 높이세요."}
  reward_funcs: {label: "보상", help: "쉼표로 구분: exact_match, math, regex, json_schema, tool_call, length, reasoning_format, reward_model, judge 또는 FILE.py:FUNCTION."}
  reward_weights: {label: "보상 가중치", help: "보상마다 숫자 하나씩, 같은 순서로 적습니다. 비우면 모두 1입니다."}
  reward_pattern: {label: "보상할 패턴", help: "regex 보상용입니다. 생성문에서 이 정규식이 발견되면 1입니다."}
  reward_schema: {label: "보상할 JSON 스키마", help: "json_schema 보상용입니다. 스키마 또는 그 파일입니다. 비우면 모든 JSON 객체와 배열이 점수를 받습니다."}
  reward_length: {label: "보상할 길이", help: "length 보상용입니다. 이 토큰 수까지는 1, 더 길면 줄어들고, 잘리면 0입니다."}
  reward_model: {label: "보상 모델", help: "rm 단계의 실행, 또는 레이블이 하나인 분류기의 폴더나 허브 이름입니다."}
  reward_model_adapters: {label: "보상 모델 어댑터", help: "보상 모델에 얹을 어댑터이며 쉼표로 구분합니다."}
  judge_model: {label: "심사 모델", help: "judge 보상용입니다. 실행, 모델 또는 OpenAI 형식 엔드포인트의 기본 URL이며, 프롬프트와 생성문이 그곳으로 전송됩니다."}
  judge_rubric: {label: "심사 기준", help: "직접 적습니다. 비우면 정확하고 완전하며 명확한 답변입니다."}
  reward_timeout: {label: "보상 제한 시간", help: "직접 만든 보상 함수가 한 스텝의 모든 생성문을 처리하는 호출 한 번에 쓸 수 있는 초입니다."}
  teacher_model: {label: "교사 모델", help: "실행, 모델 또는 OpenAI 형식 엔드포인트의 기본 URL입니다. 어휘가 다른 모델이나 엔드포인트는 작성한 답변으로 가르칩니다."}
  lmbda: {label: "자체 샘플 비율", help: "학생 자신의 샘플을 쓰는 스텝의 비율입니다. 나머지는 행에 답변이 있으면 그것을 씁니다."}
  num_generations: {label: "프롬프트당 생성 수", help: "서로 비교되므로 많을수록 신호가 좋아지고 시간이 더 걸립니다."}
  temperature: {label: "온도", help: "학습에 쓰는 생성문의 온도입니다. 비우면 1이고 ppo는 0.95입니다."}
  top_p: {label: "샘플링 top-p", help: "1보다 작으면 확률이 낮은 토큰을 시도하지 않아 업데이트가 편향됩니다. 비우면 1이고 ppo는 0.7입니다."}
  beta: {label: "베타", help: "grpo와 ppo에서는 참조 모델과의 KL 발산 가중치이며 비우면 각각 0과 0.2입니다. distill에서는 0(정방향 KL)부터 1(역방향 KL)까지이며 비우면 0.5입니다."}
  loss_type: {label: "GRPO 손실", help: "dapo는 스텝의 모든 토큰으로 평균하고, grpo는 먼저 생성문마다 평균하며, dr_grpo는 허용된 최대 길이로 나눕니다."}
  scale_rewards: {label: "보상 스케일링", help: "어드밴티지를 프롬프트별 보상의 표준편차(group)나 스텝 전체의 표준편차(batch)로 나누거나, 나누지 않습니다."}
  importance_sampling_level: {label: "중요도 샘플링", help: "토큰마다 확률비를 따로 둘지, 생성문의 토큰이 하나를 공유할지(GSPO) 정합니다."}
  num_iterations: {label: "배치당 스텝 수", help: "같은 생성문으로 연달아 학습하는 스텝 수입니다."}
  epsilon: {label: "클립 범위", help: "한 배치에서 반복되는 업데이트가 토큰의 확률비를 1에서 얼마나 움직일 수 있는지입니다."}
  epsilon_high: {label: "위쪽 클립 범위", help: "위쪽 방향의 범위입니다. 비우면 클립 범위와 같습니다."}
  mask_truncated_completions: {label: "잘린 생성문 건너뛰기", help: "최대 길이에 도달한 생성문은 학습하지 않습니다. 그 보상은 프롬프트의 평균에는 포함됩니다."}
  ppo_epochs: {label: "PPO 에포크", help: "한 스텝이 생성문을 몇 번 반복할지입니다."}
  ppo_buffer_size: {label: "PPO 버퍼", help: "한 스텝이 한 번에 샘플링하는 프롬프트 배치 수입니다."}
  ppo_target: {label: "목표 KL", help: "생성문의 KL 발산이 이 값에 가까워지도록 베타를 조정합니다. 0이면 베타를 고정합니다."}
  ppo_score_norm: {label: "보상 정규화", help: "지금까지의 모든 보상의 평균과 표준편차로 각 보상을 표준화합니다."}
  ppo_whiten_rewards: {label: "토큰 보상 백색화", help: "어드밴티지를 추정하기 전에 스텝의 토큰별 보상을 분산 1로 맞춥니다."}
  ref_model: {label: "참조 모델", help: "토크나이저가 같은 모델의 폴더 또는 허브 이름입니다. 비우면 학습할 어댑터를 끈 학습 전 모델입니다."}
  ref_model_adapters: {label: "참조 어댑터", help: "참조 모델에 적용할 어댑터를 쉼표로 구분합니다."}
  freeze_vision_tower: {label: "비전 또는 오디오 타워 고정", help: "이미지 또는 오디오 인코더의 가중치를 유지하고 어댑터를 붙이지 않습니다."}
  freeze_multi_modal_projector: {label: "프로젝터 고정", help: "인코더와 언어 모델 사이의 층은 가중치를 유지하고 어댑터를 붙이지 않습니다."}
  freeze_language_model: {label: "언어 모델 동결", help: "비전 타워, 프로젝터 또는 그 둘만 학습합니다."}
  media_dir: {label: "이미지, 동영상, 오디오 폴더", help: "데이터셋 안 경로의 기준 폴더입니다. 비우면 데이터 폴더, 데이터 파일이 있는 폴더 순으로 찾습니다."}
  image_max_pixels: {label: "이미지 최대 픽셀 수", help: "더 큰 이미지는 축소합니다. 숫자 또는 768*768처럼 너비와 높이를 입력하세요."}
  image_min_pixels: {label: "이미지 최소 픽셀 수", help: "더 작은 이미지는 확대합니다."}
  do_image_splitting: {label: "이미지 타일 분할", help: "SmolVLM은 이미지를 최대 17개 타일로 읽습니다. 끄면 픽셀 제한 이내의 타일 하나만 읽어 훨씬 가볍지만 세부 정보를 잃습니다."}
  video_max_pixels: {label: "프레임 최대 픽셀 수", help: "더 큰 동영상 프레임은 축소합니다. 숫자 또는 256*256처럼 너비와 높이를 입력하세요."}
  video_min_pixels: {label: "프레임 최소 픽셀 수", help: "더 작은 동영상 프레임은 확대합니다."}
  video_fps: {label: "초당 프레임 수", help: "동영상 1초마다 추출하는 프레임 수입니다."}
  video_maxlen: {label: "동영상 최대 프레임 수", help: "더 긴 동영상은 처음부터 끝까지 더 넓은 간격으로 샘플링합니다."}
  audio_sampling_rate: {label: "오디오 샘플링 레이트", help: "모든 오디오 파일을 이 레이트로 변환합니다. 비우면 모델 고유의 레이트이며, 다른 값은 거부됩니다."}
  data_version: {label: "데이터 규칙", help: "행을 고르고 토큰을 만드는 규칙의 버전입니다. 재개할 수 있도록 실행은 시작할 때의 버전을 유지합니다."}
  num_cycles: {label: "코사인 주기 수", help: "학습률이 최대에서 0까지 내려가는 횟수입니다. 2 이상이어야 합니다."}
  save_only_model: {label: "모델만 보관", help: "최신 체크포인트를 제외한 모든 체크포인트에서 옵티마이저 상태를 지우고, 끝나면 최신 것에서도 지웁니다. 완료된 실행은 연장할 수 없습니다."}
  encoding: {label: "인코딩", help: "텍스트 파일의 인코딩(utf-8, cp949, gbk 등). 비워 두면 자동으로 감지합니다."}
  sheet: {label: "시트", help: "통합 문서에서 읽을 시트입니다. 비워 두면 데이터가 있는 시트를 고릅니다."}
  dataset_options: {label: "데이터셋별 옵션", help: "데이터셋에 저장된 옵션을 대신합니다. 예: {{a.xlsx: {{sheet: May}}}}. 실행하면 여기에 기록됩니다."}

section:
  data: "데이터"
  large_data: "대용량 데이터셋"
  chat: "채팅 형식"
  method: "방식 세부 설정"
  training: "학습"
  output: "점수와 체크포인트"
  execution: "속도와 메모리"
  stage: "학습 단계"
  model: "모델 세부 설정"
  vision: "이미지, 동영상, 오디오"
  optimizer: "옵티마이저"
  services: "허브와 트래커"
  scaling: "다중 디바이스와 오프로드"
  megatron: "Megatron"
  basic: "모델, 데이터, 방식"
  lean_optimizers: "메모리 절약 옵티마이저"
  ray: "Ray"

choice:
  lora: "LoRA"
  full: "Full"
  oft: "OFT"
  freeze: "Freeze"
  nf4: "NF4"
  fp4: "FP4"
  dynamic: "동적 NTK"
  yarn: "YaRN"
  llama3: "Llama 3"
  huggingface: "Hugging Face"
  modelscope: "ModelScope"
  openmind: "OpenMind"
  single: "단일 디바이스"
  ddp: "DDP"
  fsdp2: "FSDP2"
  deepspeed: "DeepSpeed"
  megatron: "Megatron"
  sft: "지도 학습"
  pt: "사전 학습"
  dpo: "선호도 쌍"
  kto: "좋음·나쁨(KTO)"
  rm: "보상 모델"
  grpo: "GRPO"
  ppo: "PPO"
  distill: "증류"
  dapo: "DAPO"
  dr_grpo: "Dr. GRPO"
  sigmoid: "DPO"
  hinge: "Hinge"
  ipo: "IPO"
  orpo: "ORPO"
  simpo: "SimPO"
  bits_none: "없음"
  bits_8: "8비트"
  bits_4: "4비트 (QLoRA)"

expected:
  either: "{first} 또는 {second}"
  greater_than: "{limit} 초과"
  greater_than_equal: "{limit} 이상"
  less_than: "{limit} 미만"
  less_than_equal: "{limit} 이하"
  whole_number: "정수"
  number: "숫자"
  boolean: "true 또는 false"
  text: "텍스트"
  names: "쉼표로 구분한 하나 이상의 값"

setting:
  invalid: "{key}에 {value} 값은 쓸 수 없습니다. 허용되는 값: {expected}."
  unknown: "{key} 설정은 없습니다.{hint}"
  no_value: "--{key} 뒤에 값이 필요합니다."
  stray_argument: "{word}은(는) 설정이 아닙니다. --key value 또는 key=value 형식으로 쓰고, 설정 파일이 있으면 그 뒤에 두세요."
  either: "{first}, {second} 설정은 함께 지정할 수 없습니다. 하나를 비우세요."
  needs: "{key} 설정에는 {other} 설정이 필요합니다. 둘 중 하나를 바꾸세요."
  needs_held_out: "{key}에는 홀드아웃 행이 필요합니다. val_size 또는 eval_dataset을 설정하세요."
  without_effect: "{other} 값이 {value}일 때는 {key} 설정이 효과가 없습니다."
  bad_columns: "columns에 {value} 값은 쓸 수 없습니다. {{prompt: col_a, response: col_b}} 형식으로 쓰세요. 사용 가능한 키: {roles}. 템플릿은 작은따옴표로 감싸세요."
  bad_dataset_options: "dataset_options가 {value}입니다. {{a.xlsx: {{sheet: May}}}}처럼 데이터셋 이름과 옵션을 지정하세요. 쓸 수 있는 옵션: {keys}."
  bad_val_size: "val_size에 {value} 값은 쓸 수 없습니다. 1 미만의 비율이나 정수 행 수를 지정하세요."
  val_size_takes_all: "val_size가 {value}이면 {rows}개 행이 모두 홀드아웃됩니다. 값을 낮추거나 행을 추가하세요."
  one_weight_each: "데이터셋은 {datasets}개인데 interleave_probs의 가중치는 {weights}개입니다. 데이터셋마다 하나씩 지정하세요."
  schedule_refused: "lr_scheduler_type을 이 learning_rate 및 워밍업과 함께 쓸 수 없습니다: {reason}."
  no_such_module: "{key}에 지정한 {name} 모듈이 이 모델에 없습니다. 있는 모듈: {known}."
  no_such_device: "devices에 지정한 {name} 디바이스를 쓸 수 없습니다. 다음 중에서 고르세요: {available}."
  torch_sees_no_gpu: "devices에 GPU가 지정되었지만 torch {version}에서 쓸 수 없습니다. cpu를 선택하거나 드라이버에 맞는 빌드를 설치하세요: {command}"
  no_bf16: "{device}에서는 bf16을 쓸 수 없습니다. compute_type을 auto 또는 fp16으로 설정하세요."
  no_checkpointing: "이 모델은 그래디언트 체크포인팅을 지원하지 않습니다. gradient_checkpointing을 auto 또는 false로 설정하세요."
  never_restarts: "num_cycles가 1이면 lr_scheduler_type: cosine_with_restarts는 재시작하지 않습니다. num_cycles를 2 이상으로 하거나, 한 주기와 같은 cosine을 선택하세요."
  unknown_encoding: "encoding 값 {value}은(는) Python이 아는 텍스트 인코딩이 아닙니다. utf-8, cp949, gbk 같은 이름을 쓰거나 비워 두세요."

file:
  missing: "{path} 경로가 없습니다. 경로를 확인하세요."
  unreadable: "{path} 파일을 읽을 수 없습니다: {reason}. 파일을 고친 뒤 다시 시도하세요."
  bad_yaml: "{path}의 {line}번째 줄이 올바른 YAML이 아닙니다: {reason}. 고친 뒤 다시 시도하세요."
  not_utf8: "{path} 파일은 UTF-8 텍스트가 아닙니다. UTF-8로 다시 저장하세요."
  not_settings: "{path}에 설정이 없습니다. 설정마다 learning_rate: 1e-4 같은 줄이 필요합니다."
  repeated_key: "{path}에 {key} 설정이 두 번 있습니다. 한 줄을 지우세요."
  newer_format: "{path}의 형식 버전({version})은 이 Tuneboard가 지원하지 않습니다. Tuneboard를 업그레이드하세요."
  set_aside: "{path} 파일이 비었거나 손상되었습니다. {kept}에 보관했으며 기본값을 사용합니다."

dataset:
  none_chosen: "선택한 데이터셋이 없습니다. dataset에 이름이나 경로를 지정하세요."
  missing: "{name} 데이터셋은 없습니다. 파일이나 폴더 경로, 또는 {info}에 있는 이름을 지정하세요.{hint}"
  entry_without_file: "{info}의 {name} 항목에 file_name이나 hf_hub_url이 없습니다. 하나를 추가하세요."
  entry_file_missing: "{info}의 {name} 항목이 가리키는 {path} 경로가 없습니다. file_name을 고치세요."
  empty_folder: "{path} 폴더에 데이터 파일이 없습니다. 읽을 수 있는 확장자: {suffixes}."
  bad_info: "{info} 파일은 각 데이터셋 이름을 해당 항목에 매핑하는 JSON 객체여야 합니다."
  bad_entry: "{info}의 {name} 항목은 객체여야 하며, file_name은 텍스트, columns와 tags는 객체여야 합니다."
  other_hub: "{info}의 {name} 데이터셋에는 Tuneboard가 읽을 수 없는 {key}만 있습니다. 다운로드해 file_name을 지정하거나 hf_hub_url을 추가하세요."
  only_held_out: "{name} 폴더에는 학습에 쓰지 않는 검증 및 테스트 파일({files})만 있습니다. 학습 파일을 추가하거나 학습할 파일의 경로를 직접 지정하세요."
  no_such_split: "데이터셋 {name}은(는) {split} 분할을 요구하지만 {path}에 그런 이름의 파일이나 하위 폴더가 없습니다. dataset_info.json의 split을 고치세요."
  choose_subset: "{name}에는 서브셋이 여러 개 있습니다: {subsets}. dataset_info.json 항목의 subset으로 하나를 고르거나 dataset_options: {{{name}: {{subset: {first}}}}}을(를) 설정하세요."
  no_such_subset: "{name}에는 {subset} 서브셋이 없습니다. subset을 다음 중 하나로 설정하세요: {subsets}."
  no_place_for_options: "dataset_dir이 폴더가 아닌 {dataset_dir}이므로 {name}에 대한 선택을 저장할 수 없습니다. dataset_options로 지정하세요."
  setting_unused: "{key} 설정은 효과가 없습니다. 모든 데이터셋에 자체 값이 있거나 이 설정이 필요 없습니다. 데이터셋의 자체 값은 데이터 탭, dataset_info.json 또는 dataset_options에서 바꾸세요."
  options_unused: "dataset_options의 {name}은(는) dataset에도 eval_dataset에도 없어 그 옵션은 효과가 없습니다."
  split_slice: "데이터셋 {name}의 split이 {split}이지만 로컬 데이터셋의 split은 이름(폴더는 +로 이은 이름도 가능)이어야 합니다. 일부만 쓰려면 num_samples나 val_size를 사용하세요."

model:
  none_chosen: "선택한 모델이 없습니다. model_name_or_path에 Hugging Face 이름이나 폴더를 지정하세요."
  no_such_folder: "{name} 모델은 존재하는 폴더도, Hugging Face 이름도 아닙니다. model_name_or_path를 확인하세요."
  not_a_model_folder: "{path} 폴더에 {marker} 파일이 없습니다. 그 파일이 있는 폴더를 선택하세요."
  not_found: "{name} 모델은 로컬 폴더가 아니며 {hub}에서도 가져오지 못했습니다. 철자, hub_name, model_revision을 확인하세요. 비공개 모델은 {token}에 토큰이 필요합니다."
  gated: "{name} 모델은 접근 승인이 필요합니다. {hub}의 모델 페이지에서 라이선스에 동의한 뒤 {token}에 액세스 토큰을 넣으세요."
  needs_remote_code: "모델 {name}에는 자체 코드가 있습니다. 신뢰한다면 trust_remote_code=true를 지정하세요. 페이지에서는 그 설정을 켜고, 기존 실행은 실행 탭에서 허용하세요."
  unloadable: "{name} 모델을 인과적 언어 모델로 로드할 수 없습니다: {reason}"
  unsafe_pickle: "{name}의 가중치에 텐서 외의 내용이 있어 로드하면 코드가 실행될 수 있습니다. safetensors 형식의 사본을 쓰세요."
  missing_weights: "{name}에 인과적 언어 모델에 필요한 텐서 {count}개가 없습니다(예: {first}). 완전한 모델을 선택하세요."
  adapter_mismatch: "{adapter} 어댑터가 {name} 모델에 맞지 않습니다. 어댑터 학습에 쓴 모델을 선택하세요."
  no_tokenizer: "{name}에 토크나이저 파일이 없습니다. 모델 폴더에 복사하세요."
  no_eos: "{name}의 토크나이저에 종료 토큰이 없어 답변을 끝낼 수 없습니다. tokenizer_config.json에 eos_token을 설정하세요."
  tokenizer_mismatch: "{name}의 토크나이저가 {id}번 토큰을 내지만 모델의 토큰은 {rows}개뿐입니다. 이 모델의 토크나이저를 쓰세요."
  unreachable: "{name} 모델은 로컬 폴더가 아니며 {hub}에서 응답이 없어 가져오지 못했습니다. 연결을 확인하거나, {mirror}에 미러를 지정하거나, 다른 hub_name을 선택하세요."
  offline: "{name} 모델은 로컬 폴더가 아니며 HF_HUB_OFFLINE이 설정되어 있어 가져오지 못했습니다. 한 번만 해제하고 실행하거나, cache_dir에 모델 전체가 있는 캐시를 지정하세요."
  no_revision: "{hub}에 {name} 모델의 해당 버전이 없습니다. model_revision을 확인하세요."
  cache_unwritable: "{name} 모델을 {path}에 다운로드할 수 없습니다: {reason}. cache_dir에 쓰기 가능한 폴더를 지정하세요."
  no_room: "{name} 모델에는 {needed} MB가 필요하지만 {path}의 여유 공간은 {free} MB입니다. 공간을 확보하거나 cache_dir에 다른 디스크의 폴더를 지정하세요."
  adapter_beside: "{name}의 폴더에는 어댑터도 있지만 모델의 일부가 아니므로 적용하지 않습니다. 사용하려면 adapter_name_or_path에 지정하세요."
  needs_hub_kernel: "이 모델에는 컴파일된 커널 {kernel}이(가) 필요하며, Hugging Face에서 내려받아 실행하게 됩니다. 허용하려면 환경 변수 USE_HUB_KERNELS=1을 설정하세요. 또는 양자화되지 않은 모델을 선택하세요."

template:
  unknown: "template에 {name} 값은 쓸 수 없습니다. 모델 자체 템플릿을 쓰려면 비워 두고, 아니면 plain, LLaMA-Factory의 템플릿 이름 또는 Jinja 파일 경로를 지정하세요."
  broken: "채팅 템플릿이 간단한 대화에서도 실패합니다: {reason}. 템플릿을 고치거나 template을 plain으로 설정하세요."
  leaves_out_answers: "채팅 템플릿이 어시스턴트의 답변을 누락합니다. 템플릿을 고치거나 template을 plain으로 설정하세요."
  loses_most_rows: "채팅 템플릿이 {name}의 {rows}개 행 중 {count}개를 표현할 수 없습니다. {file}의 {row}행: {reason} 다른 모델이나 템플릿을 고르거나 해당 행을 고치세요."
  served_otherwise: "이 채팅 템플릿과 토크나이저로는 서빙 때와 다른 토큰 뒤에서 답변을 학습하거나 답변이 끝나지 않습니다. 템플릿을 고치거나 template을 plain으로 설정하세요."

data:
  no_rows: "{name}에 행이 없습니다. 다른 데이터셋을 선택하세요."
  cutoff_is_context: "이 모델은 최대 {cutoff}토큰을 읽으므로 이 값을 cutoff_len으로 씁니다."
  plain_template: "이 모델에는 채팅 템플릿이 없어, 답변이 {eos} 토큰으로 끝나는 단순 템플릿을 씁니다."
  model_written: "{name}은(는) 모델 {teacher}이(가) 썼습니다. 점수는 그 모델과의 일치도를 나타내므로 일부 행을 직접 읽어 보세요."

data_warning:
  one_example_a_turn: "{name}: 템플릿이 이전 턴을 고쳐 쓰므로 {count}개 행에서는 각 답변이 별도의 예제가 됩니다."
  raw_text: "{name}: {count}개 행은 대화가 아닌 원시 텍스트이므로 모든 토큰을 학습합니다."
  rejected_unused: "{name}: {count}개 행은 선호도 쌍입니다. 선호 답변만 학습하며, 둘 다 쓰려면 stage: dpo로 설정하세요."
  thinking_off: "{name}: enable_thinking이 꺼져 있어 {count}개 행의 사고 과정은 학습하지 않습니다."
  split: "{name}: 문서 {count}개가 cutoff_len보다 길어, 전체 텍스트를 학습하도록 여러 조각으로 나눕니다."
  loose_marks: "{name}: {count}개 행에 <image>, <video> 또는 <audio> 표시만 있고 파일이 없어 표시를 텍스트로 학습합니다. 파일이 담긴 열이 있다면 columns에서 images, videos 또는 audios 역할을 지정하세요."
  one_example_an_answer: "{name}: 이 모델은 자체 EOS로 답변을 끝내지만 템플릿은 이후 프롬프트에서 이를 반복하지 않으므로 {count}개 행에서 각 답변이 별도의 예제가 됩니다."
  lost_part: "{name}: 저장된 토큰에서 {count}개 행은 채팅 템플릿이 빠뜨린 부분이 없습니다. 새 실행은 이런 행을 온전히 학습하거나 제외합니다."
  control_text: "{name}: {count}개 행의 본문에 모델의 제어 토큰이 적혀 있습니다. 일반 문자로 학습됩니다."
  rendered_chat: "{name}: {count}개 행은 모델 고유 형식으로 쓰인 전체 대화입니다. 제어 토큰을 사용하며 모든 토큰을 학습합니다."

comparison:
  differs: "로그 확률이 모델 자체의 값과 {difference}만큼 다름"
  gradients_differ: "그래디언트가 모델 자체의 값과 {difference}만큼 다름"
  no_boundaries: "레이어가 예제의 경계를 전달하지 않음"
  leaks: "패킹된 예제가 서로를 참조하게 됨"
  uses: "고속 경로가 재현할 수 없는 방식으로 {feature} 사용"
  own_layers: "고속 레이어가 이 모델에 맞지 않아({reason}) 모델 자체의 레이어를 씁니다. 메모리를 더 쓰지만 결과는 같습니다."
  own_head: "청크 헤드가 이 모델에 맞지 않아({reason}) 전체 로짓을 씁니다. 메모리를 더 쓰지만 결과는 같습니다."
  padded: "이 모델은 패킹할 수 없어({reason}) 패딩 배치를 씁니다. 더 느리지만 결과는 같습니다."
  alone: "이 모델은 배치 안의 예제가 서로 영향을 주므로({reason}) 하나씩 처리합니다. 더 느리지만 결과는 같습니다."
  packed_refused: "이 모델에 layout packed를 쓰면 잘못된 결과가 나옵니다: {reason}. layout을 auto로 설정하세요."
  padded_refused: "이 모델에 layout padded를 쓰면 잘못된 결과가 나옵니다: {reason}. layout을 auto로 설정하세요."
  overflows: "이 모델은 {compute_type}에서 오버플로가 발생해 범위가 더 넓은 정밀도를 씁니다."
  not_finite: "{compute_type}에서 이 모델의 출력이 유한한 값이 아닙니다. 범위가 더 넓은 compute_type을 선택하세요. fp32에서도 그렇다면 가중치가 손상된 것입니다."

training:
  adapter_continued: "{name}에서 이어서 학습하며, LoRA 설정 대신 이 어댑터의 레이어, 드롭아웃, 랭크({rank}), 알파({alpha})를 씁니다."
  step_skipped: "{step} 스텝의 손실 또는 그래디언트가 유한한 값이 아니어서 건너뛰었습니다."
  not_finite: "{step} 스텝에서 손실 또는 그래디언트가 유한한 값이 아니어서 모델을 저장하지 않았습니다. learning_rate를 낮추거나 compute_type을 bf16 또는 fp32로 설정하세요."
  diverged: "홀드아웃 손실이 {loss}입니다. 모델이 발산했습니다. learning_rate를 낮춰 다시 학습하세요."
  smaller_passes: "{step} 스텝에서 메모리가 부족해 마이크로배치의 메모리 사용량을 줄였습니다. 결과는 같습니다."
  out_of_memory: "장치 메모리가 부족합니다. offload를 activations로, gradient_checkpointing을 auto로 설정하거나 더 큰 장치에서 재개하세요. 또는 더 낮은 cutoff_len, LoRA, 더 작은 모델로 새 실행을 시작하세요."
  resume_with_less: "{step}번째 스텝에서 장치 메모리가 부족했습니다. 재개하면 그 스텝을 더 적은 메모리로 다시 실행합니다."
  loading_out_of_memory: "모델을 불러와 검사하는 중 장치 메모리가 부족했습니다. 장치를 비우거나 offload를 weights로 설정해 재개하세요. 또는 quantization_bit 4나 더 작은 모델로 새 실행을 시작하세요."
  optimizer_out_of_memory: "옵티마이저에 쓸 장치 메모리가 부족하며 마이크로 배치를 줄여도 해결되지 않습니다. offload를 optimizer로 설정하거나 더 많은 장치에서 backend fsdp2로 재개하세요."
  answers_out_of_memory: "검증용 답변을 생성하는 중 장치 메모리가 부족했습니다. per_device_eval_batch_size나 max_new_tokens를 낮추거나 predict_with_generate를 끄고 재개하세요."
  scoring_out_of_memory: "마지막 스텝 뒤에 장치 메모리가 부족했으며 그 체크포인트는 보관되어 있습니다. 비어 있거나 더 큰 장치에서, 또는 devices를 cpu로 설정해 재개하면 모델을 내보내고 평가합니다."
  stopped_early: "{best} 스텝 이후 검증 손실이 줄지 않아 {step} 스텝에서 학습을 조기 종료했습니다."
  out_of_patience: "{name}은(는) 손실이 낮아지지 않은 검증이 {count}번 이어져 {step} 스텝에서 조기 종료되었으므로 스텝을 늘려도 학습되지 않습니다. 계속하려면 early_stopping_steps를 {count}보다 크게 하거나 비우세요."
  step_repeated: "{step} 스텝에서 메모리가 부족해 그 스텝을 더 적은 메모리로 다시 실행합니다. 이후에도 마찬가지이며 결과는 같습니다."

checkpoint:
  resumed: "{name}에서 재개했습니다."
  spaced_out: "체크포인트 저장에 {seconds}초가 걸리므로 자동 저장 간격은 약 {minutes}분이 됩니다. 더 자주 저장하려면 save_minutes를 설정하세요."
  changed: "{step} 스텝부터 {key} 값은 {new}입니다(이전: {old})."
  damaged: "{name} 체크포인트가 손상되어 {aside}에 따로 보관했습니다. 그 이전 체크포인트 또는 처음부터 이어서 실행합니다."
  result_damaged: "결과가 담긴 {name} 체크포인트가 없거나 손상되었습니다. load_best_model_at_end를 끄고 재개하거나 다시 학습하세요."
  data_changed: "{names} 데이터셋의 토큰이 이 실행에서 학습한 것과 다릅니다. 데이터, 토크나이저 또는 템플릿이 바뀌었습니다. 원래대로 되돌리거나 이 가중치로 새 실행을 시작하세요."
  past_the_end: "실행이 {step} 스텝에 있어 현재 max_steps 또는 num_train_epochs로 정해진 {total} 스텝을 넘었습니다. 값을 높이세요."
  best_kept: "검증 손실이 가장 낮았던 {step} 스텝의 모델이 결과입니다."
  reloads_otherwise: "{name}의 모델이 학습된 모델과 다르게 답해(평균 차이 {difference}) 결과로 확정하지 않았습니다. 체크포인트는 보관됩니다. 베이스 모델이 바뀌지 않았는지 확인하세요."
  only_model: "save_only_model이 켜져 있어 {name}에는 모델만 있으므로 학습을 이어갈 수 없습니다. 그 가중치로 새 실행을 시작하세요."
  tokens_corrected: "이 실행이 시작할 때 쓴 토큰이 더는 저장되어 있지 않고, 파일에서 다른 토큰이 나옵니다. 이 릴리스는 일부 행을 다르게 읽고 렌더링합니다. {step} 스텝부터 수정된 토큰으로 학습합니다."


run:
  unknown: "{name} 실행은 없습니다. tuneboard runs로 목록을 확인하세요."
  ambiguous: "이름이 {name}인 실행이 여러 개입니다. 다음 폴더 중 하나를 지정하세요: {paths}."
  bad_name: "{name}은(는) 이름으로 쓸 수 없습니다. 슬래시와 < > : \" | ? * 문자를 빼고, 점으로 시작하거나 끝나지 않게 하세요."
  name_taken: "{name} 이름은 이미 사용 중입니다. 다른 이름을 선택하세요."
  is_active: "{name} 실행이 아직 대기 중이거나 진행 중입니다. 먼저 중지하거나 강제 종료하세요."
  already_finished: "{name} 실행은 완료되었습니다. 더 학습하려면 max_steps 또는 num_train_epochs를 높여 재개하세요."
  cannot_change: "재개할 때는 {keys} 설정을 바꿀 수 없습니다. 기록된 값을 유지하거나 이 가중치로 새 실행을 시작하세요."
  cannot_create: "output_dir {path} 폴더를 만들 수 없습니다: {reason}. 다른 폴더를 선택하세요."
  folder_in_use: "{path} 폴더가 비어 있지 않습니다. 다른 output_dir을 선택하거나, 그 안의 실행을 재개하거나, overwrite_output_dir을 켜세요."
  would_overwrite_input: "{key}에 지정한 대상이 output_dir 안에 있어 실행하면 삭제됩니다. 다른 output_dir을 선택하세요."
  outside_saves: "{path} 경로는 saves/ 밖이라 대시보드에서 쓰거나 삭제하지 않습니다. 경로 없는 이름이나 명령줄을 사용하세요."
  disk_full: "{path}의 디스크가 가득 찼습니다. 마지막 체크포인트는 온전하니 공간을 확보한 뒤 재개하세요."
  killed: "학습 프로세스가 {signal} 시그널로 종료되었습니다. 누군가 보낸 것이 아니라면 시스템 메모리 부족일 가능성이 큽니다. 재개할 수 있습니다."
  crashed: "실행에 실패했습니다: {reason}. 자세한 내용은 running_log.txt에 있습니다."
  unknown_kind: "실행 {name}의 작업 종류는 {kind}입니다. 이 Tuneboard는 이를 알지 못하므로 시작하지 않습니다."
  in_use: "{name}의 가중치를 {others}이(가) 사용 중입니다. 끝나기를 기다리거나 중지하세요."
  has_dependents: "{name}을(를) 삭제하지 않았습니다. 다음 실행이 그 안에 있거나 그 가중치를 불러옵니다: {others}. 다시 삭제를 요청하고 확인하세요."
  resume_refused: "실행을 재개하지 않았으며 그대로입니다. {reason}"
  old_data_version: "data_version {version}은(는) 그 버전으로 시작한 실행에만 씁니다. 따로 남겨야 할 행을 학습할 수 있기 때문입니다. 이 설정을 지우세요."

sweep:
  malformed: "스윕에는 설정마다 값의 리스트를 지정합니다. 예: {{learning_rate: [1e-4, 3e-4], lora_rank: [8, 16]}}"
  output_dir: "output_dir은 스윕할 수 없습니다. 각 실행에는 같은 이름 뒤에 번호가 붙습니다."
  too_large: "이 스윕의 실행은 {size}개로 한도인 {limit}개를 넘습니다. 리스트를 줄이세요."

status:
  queued: "대기 중"
  running: "실행 중"
  finished: "완료"
  stopped: "중지됨"
  aborted: "강제 종료됨"
  failed: "실패"
  interrupted: "비정상 중단"

phase:
  starting: "시작 중"
  reading: "데이터 읽는 중"
  loading: "모델 로드 및 검사 중"
  sampling: "생성문 샘플링 중"
  training: "학습 중"
  validating: "검증 중"
  predicting: "행에 답하는 중"
  serving: "서비스 중"
  saving: "저장 중"
  scoring: "베이스·튜닝 모델 채점 중"
  downloading: "모델 다운로드 중(MB)"
  reference: "참조 모델 읽는 중"
  asking: "배포된 모델에 질의 중"
  judging: "심사 모델에 질의 중"
  benchmarks: "벤치마크 실행 중"
  trials: "학습률을 시험하는 중"
  synthesizing: "교사 모델이 쓰는 중"
  comparing: "행 비교 중"
  suggesting: "답 제안 중"

metric:
  exact_match: "완전 일치"
  bleu: "BLEU"
  rouge_l: "ROUGE-L"
  loss: "손실"
  perplexity: "퍼플렉시티"
  accuracy: "정확도"
  macro_f1: "Macro-F1"
  choice_accuracy: "객관식"
  json_valid: "유효한 JSON"
  field_accuracy: "JSON 필드"
  token_f1: "토큰 F1"
  chrf: "chrF"
  rouge_1: "ROUGE-1"
  rouge_2: "ROUGE-2"
  token_accuracy: "토큰 정확도"
  pair_accuracy: "쌍 정확도"
  reward: "보상"
  likelihood_accuracy: "선호 답변 확률 우위"
  feedback_accuracy: "피드백 정확도"
  reward_margin: "보상 마진"
  reward_chosen: "좋은 답변 보상"
  reward_rejected: "나쁜 답변 보상"
  tool_call_accuracy: "올바른 도구 호출"
  tool_name_accuracy: "올바른 도구 이름"
  false_call_rate: "불필요한 호출"
  judge_win_rate: "심사 승률"
  same_answers: "실행과 같은 답변"

scores:
  title: "홀드아웃 {rows}개 행의 점수"
  metric: "점수"
  base: "베이스"
  tuned: "튜닝"
  prompt: "프롬프트"
  label: "정답"
  none: "따로 떼어 둔 행이 없어 점수가 없습니다. 평가를 눌러 다른 행을 채점하거나 다음에는 val_size 값을 설정하세요."
  cut_off: "잘림, 채점 제외"

command:
  webui: "대시보드를 띄웁니다."
  demo: "내장 예제를 학습하고 채점합니다."
  train: "모델을 학습합니다."
  check: "학습하지 않고 무엇이 학습될지 보여 줍니다."
  reward: "학습하지 않고 grpo나 ppo 실행의 보상을 프롬프트 몇 개로 시험"
  eval: "실행을 베이스와 비교해 채점하거나, 임의의 모델을 채점합니다."
  predict: "실행의 모델로 파일의 각 행에 답합니다."
  chat: "터미널에서 실행의 모델과 채팅합니다."
  serve: "실행의 모델을 OpenAI 방식 API로 서빙합니다."
  export: "배포용 모델을 저장하고 검증합니다."
  config: "최종 적용되는 설정을 출력합니다."
  runs: "실행 목록을 보여 줍니다."
  stop: "다음 스텝에서 체크포인트를 저장한 뒤 실행을 끝냅니다."
  abort: "실행의 모든 프로세스를 즉시 종료합니다."
  resume: "온전한 최신 체크포인트에서 재개합니다."
  doctor: "이 머신에서 무엇을 실행할 수 있는지 보여 줍니다."
  reshard: "체크포인트의 형식이나 모델 병렬 크기를 바꿉니다."
  synthesize: "교사 모델이 문서나 프롬프트로 데이터셋을 쓰게 합니다."
  review: "실행의 행을 답이 틀렸을 가능성이 높은 순으로 정렬합니다."
  expand: "모델에 LLaMA Pro의 새 블록을 추가합니다."

option:
  run: "실행의 이름 또는 폴더입니다."
  json: "JSON만 출력합니다."
  detach: "실행을 대기열에 넣고 폴더를 출력한 뒤 바로 돌아옵니다."
  sweep: "조합마다 실행을 대기열에 넣습니다. 예: '{{learning_rate: [1e-4, 3e-4]}}'"
  host: "수신할 주소입니다. 루프백이 아니면 TUNEBOARD_AUTH에 로그인 정보가 있어야 합니다."
  port: "포트입니다. 생략하면 7860부터 비어 있는 첫 포트입니다."
  no-browser: "브라우저를 열지 않습니다."
  dump: "유지된 각 예제를 토큰 ID 및 레이블과 함께 이 JSONL 파일에 씁니다."
  example: "표시할 예제 번호입니다. 생략하면 첫 번째입니다."
  prompts: "생성문을 샘플링할 프롬프트 수"
  eval_run: "실행의 이름이나 폴더, 체크포인트 또는 모델입니다."
  against: "비교 대상으로, 다른 실행, 체크포인트, 모델 또는 none입니다. 생략하면 실행의 베이스입니다."
  forgetting_dataset: "망각을 확인할, 학습 데이터와 성격이 다른 두 번째 데이터셋입니다."
  eval_temperature: "0보다 크면 이 온도로 답변을 샘플링합니다. 생략하면 그리디 디코딩입니다."
  verify: "각 백엔드에서 초소형 모델도 학습해 단순 루프와 비교합니다."
  trained: "실행의 이름 또는 폴더입니다. 대신 설정 파일이나 model_name_or_path=... 형식으로 임의의 모델을 지정할 수 있습니다."
  eval_top_p: "--temperature와 함께 쓰며, 누적 확률이 이 값에 이르는 상위 토큰에서만 샘플링합니다."
  training_rows: "학습하지 않은 행 대신 모델이 학습한 행을 채점합니다."
  report: "버그 신고용으로 비밀 정보, 폴더, 이름을 뺀 출력을 이 파일에도 씁니다."
  task: "labels, tools, json, math, choice, short, open 중 하나. 생략하면 데이터에서 판별합니다."
  require: "점수가 조건(예: 'accuracy>=0.9')을 충족하지 않으면 상태 3으로 종료합니다. 여러 번 지정할 수 있습니다."
  judge_model: "베이스와 튜닝 모델의 답변을 비교할 실행, 모델 또는 엔드포인트 URL. 키는 OPENAI_API_KEY에서 읽습니다."
  judge_rubric: "좋은 답변의 기준. 텍스트 또는 파일로 지정합니다."
  endpoint: "이 기본 URL의 배포된 모델을 평가하고 실행과 같게 답하는지 확인합니다. 키는 TUNEBOARD_API_KEY에서 읽습니다."
  benchmarks: "데이터 행 대신 lm-evaluation-harness 작업을 실행합니다. 이름 또는 작업 파일을 쉼표로 구분합니다."
  benchmark_limit: "각 작업의 처음 N개 예제만 사용합니다."

cli:
  help: "사용법: tuneboard [COMMAND] ...\n\n{commands}\n\n명령을 생략하면 대시보드를 띄웁니다. 명령의 옵션을 보려면 --help를 붙이세요."
  settings_help: "설정([CONFIG.yaml] [--key value | key=value]... 형식):\n{settings}"
  unknown_command: "{name} 명령은 없습니다. 사용 가능한 명령: {commands}."
  usage: "{reason}. {command} --help를 참고하세요."
  figures: "손실 {loss:.4f}, {speed:,.0f} 토큰/초, {left} 남음"
  stopping: "다음 스텝에서 체크포인트를 저장하고 중지합니다. 강제 종료하려면 Ctrl-C를 다시 누르세요."
  ended:
    finished: "완료: {path}"
    stopped: "중지됨: {path}. tuneboard resume으로 재개하세요."
    aborted: "강제 종료됨: {path}"
    failed: "실패: {path}"
    interrupted: "비정상 중단: {path}. tuneboard resume으로 재개하세요."

server:
  needs_login: "{host}에서 서빙하면 다른 사람이 이 머신에서 코드를 실행할 수 있습니다. 먼저 TUNEBOARD_AUTH를 user:password로 설정하거나 --host를 빼세요."
  bad_login: "TUNEBOARD_AUTH는 user:password 형식이어야 합니다."
  cannot_listen: "대시보드가 {host}의 {port} 포트에서 수신할 수 없습니다. 다른 --port 또는 --host를 선택하세요."
  ready: "Tuneboard 주소: {url} (Ctrl-C로 대시보드를 종료해도 실행은 계속됩니다)"

page:
  language: "언어"
  train_tab: "학습"
  runs_tab: "실행"
  start: "시작"
  file_error: "파일을 읽거나 쓸 수 없습니다: {reason}"
  previous: "이전"
  next: "다음"
  cancel: "취소"
  rename: "이름 변경"
  delete: "삭제"
  confirm_delete: "영구 삭제"
  new_name: "새 이름"
  datasets_tab: "데이터"
  models_tab: "모델"
  back: "뒤로"
  close: "닫기"
  copy: "복사"
  range: "{total}개 중 {first}–{last}"
  checkpoint: "체크포인트"
  sees_images: "이미지 지원"
  offline: "대시보드가 응답하지 않습니다. 실행은 계속되며, 복구되면 이 페이지도 이어집니다."
  upload_failed: "{name}을(를) 업로드하지 못했습니다. 한도는 {limit} MB이며, 더 큰 파일은 경로를 입력하세요."
  upload_gone: "업로드한 파일이 더 이상 없습니다. 다시 업로드하세요."
  crashed: "페이지 자체에서 오류가 났습니다: {reason}. 자세한 내용은 대시보드를 실행한 터미널에 있습니다."

form:
  model_folder: "이 모델의 로컬 폴더"
  model_folder_help: "허브 대신 사용하며, 이 모델의 경로로 기억합니다."
  config_name: "양식 저장 이름"
  save: "저장"
  load: "불러오기"
  no_config_name: "먼저 설정 이름을 입력하세요."
  saved: "{path} 파일을 저장했습니다."
  loaded: "{path} 파일을 불러왔습니다."
  bad_config: "{path} 파일을 불러오지 못했습니다. {reason}"
  command: "명령"
  bash: "bash"
  powershell: "PowerShell"
  deepspeed_config: "DeepSpeed 설정"
  node_commands: "머신별 명령"
  sbatch: "Slurm 스크립트"
  configs: "저장된 설정"
  goal: "목표"
  quoted: "“{label}”"
  add_dataset: "추가"
  continues: "{base} 위에서 이 어댑터를 이어서 학습합니다."
  sweep_hint: "여러 값을 시도하려면 1e-4 | 3e-4처럼 세로줄로 구분하세요. 조합마다 실행이 하나씩 생깁니다."
  several: "여러 값…"
  try_both: "둘 다 시도"
  start_sweep: "실행 {count}개 시작"
  unclear_comma: "{key}에 {value}을(를) 쓸 수 없습니다. 숫자 하나는 구분 기호 없이 소수점으로 쓰고, 여러 값은 세로줄로 구분하세요."
  only_with: "현재 “{label}”에서는 효과가 없습니다."
  reset_to: "{value}(으)로 되돌리기"
  reset_field: "{label} 초기화"
  find: "설정 찾기"
  none_found: "그런 이름의 설정이 없습니다. 키나 라벨의 한 단어로 찾아보세요."
  more: "더 보기"
  all_settings: "추가 설정"
  changed: "변경됨 ({count})"
  changed_help: "목표, 데이터, 방법에 맞는 프리셋과 다른 설정입니다."
  none_changed: "모든 설정이 프리셋과 같습니다."
  reset_all: "모두 초기화"
  start_over: "양식 비우기"
  no_command: "양식에 오류가 없어지면 명령이 표시됩니다."
  no_configs: "저장된 설정이 아직 없습니다. 설정은 llamaboard_config/의 파일이며 LlamaBoard의 것도 불러올 수 있습니다."
  config_exists: "{path}이(가) 이미 있습니다. 다른 이름을 쓰거나 교체하세요."
  sweep_not_saved: "설정 하나는 실행 하나용인데 {key}에 값이 여러 개입니다. 하나만 남기거나 명령을 복사하세요."
  details: "키 {count}개를 변환하거나 무시했습니다"
  remote_code_off: "이 설정은 모델 자체 코드의 실행을 요청합니다. 모델 세부 설정에서 trust_remote_code 항목을 켜기 전까지는 꺼져 있습니다."
  free_memory: "{name}, 여유 {free}"
  is_needed: "{key}에 값이 필요합니다."

library:
  not_data: "{name} 파일은 데이터 파일이 아닙니다. 읽을 수 있는 확장자(뒤에 .gz가 붙어도 됨): {suffixes}."
  is_info: "{name} 파일은 데이터셋이 아니라 데이터셋 목록입니다. 데이터 폴더에 직접 복사하세요."
  sheet: "시트"
  subset: "서브셋"
  split: "스플릿"
  more_columns: "열 더 보기"
  role:
    prompt: "프롬프트"
    response: "답변"
    query: "프롬프트 추가 입력"
    system: "시스템 프롬프트"
    messages: "전체 대화"
    history: "이전 턴"
    tools: "도구"
    chosen: "선호 답변"
    rejected: "비선호 답변"
    kto_tag: "좋음·나쁨"
    images: "이미지"
    videos: "동영상"
    audios: "오디오"
    choices: "선택지"
    reasoning: "추론"
    tool_calls: "도구 호출"
  upload: "업로드"
  choose_columns: "{file}에서 각 열의 역할을 알 수 없습니다. {cause} 열 목록에서 프롬프트와 답변을 선택하세요."
  upload_file: "파일 업로드"
  named: "허브 데이터셋 또는 경로"
  add: "추가"
  not_a_name: "“{name}”은(는) owner/name 형식의 허브 데이터셋도, 존재하는 파일이나 폴더도 아닙니다."
  built_in: "내장"
  on_hub: "허브"
  empty_title: "데이터를 가져오세요"
  empty: "JSON, JSONL, CSV, TSV, xlsx, Parquet, Arrow 또는 텍스트(gzip 포함)를 {limit} MB까지 업로드하세요. 더 큰 파일은 경로로, 허브 데이터셋은 이름으로 추가하거나 목록에서 여세요."
  saved: "{path}(으)로 저장했습니다."
  name_clash: "{name}(이)라는 다른 파일이 이미 있습니다. 교체해도 이름과 열 매핑은 유지됩니다."
  replace_it: "교체"
  keep_both: "둘 다 유지"
  replace: "파일 교체"
  replaced: "{name}을(를) 새 파일로 바꿨습니다. 중지된 실행을 재개하는 데 필요한 이전 파일은 {path}에 보관했습니다."
  other_format: "{name}은(는) {suffix} 파일이 아니어서 교체할 수 없습니다. 새 데이터셋으로 업로드하세요."
  not_own_file: "{name}은(는) 작업 공간 data 폴더의 독립된 파일이 아니므로 페이지에서 바꾸지 않습니다."
  in_use: "{runs}이(가) {name}을(를) 읽고 있습니다. 끝날 때까지 기다리거나 중지하세요."
  bad_name: "“{name}”은(는) 데이터셋 이름이 될 수 없습니다. 글자, 숫자, 공백, 점, 하이픈, 괄호로 100자 이내로 쓰세요."
  name_taken: "{name} 이름은 이미 사용 중입니다. 다른 이름을 고르세요."
  delete_file: "{path}을(를) 삭제할까요? 되돌릴 수 없습니다."
  delete_entry: "{name}과(와) 열 매핑을 목록에서 제거할까요? 파일은 삭제되지 않습니다."
  delete_users: "다음 실행이 이것을 읽으며, 없으면 재개하거나 채점하지 못할 수 있습니다: {runs}."
  deleted: "{name}을(를) 삭제했습니다."
  train_on: "이것으로 학습"
  train_also: "양식의 데이터에 추가"
  columns: "열"
  rows: "파일 그대로의 행"
  automatic: "자동"

check:
  again: "다시 검사"
  starting: "토크나이저 로드 중…"
  reading: "읽기 및 토큰화 중: {rows}행…"
  number: "예제 번호"
  title: "사전 점검"
  ready_title: "학습 준비 완료"
  warned_title: "준비됨, 경고 {count}개"
  blocked_title: "아직 준비되지 않음"
  checking_title: "점검 중…"
  sample_title: "앞부분 행은 학습할 수 있습니다"
  summary: "{device}에서 {steps}스텝, 메모리: {memory}."
  naming: "Enter를 누르면 이 이름을 점검합니다."
  sample: "처음 {count}행의 표본입니다. 전체 데이터셋을 읽는 중: 현재 {rows}행."
  first_of_sweep: "스윕의 첫 번째 실행입니다."
  example: "모델이 보는 모습"
  row: "{file}의 {row}번째 행"
  line: "{line}번째 줄"
  see_field: "“{label}”의 메시지를 확인하세요."
  show_field: "필드 보기"
  open_dataset: "{name} 열기"
  unmapped: "{file}의 어느 열이 프롬프트이고 어느 열이 답인지 알 수 없습니다."
  map_dataset: "{name}의 열 선택"
  unchecked_title: "점검하지 못함"
  only_sample: "처음 {count}행의 표본입니다. 실행은 전부 읽습니다."
  whole: "모든 행 점검"

models:
  chat: "채팅"
  evaluate: "평가"
  export: "내보내기"
  model: "실행, 체크포인트 또는 모델"
  placeholder: "고르거나 이름 입력"
  use: "할 일"
  reshard: "리샤드"
  empty: "먼저 모델을 학습하거나 왼쪽에서 아무 모델이나 고르세요."
  predict: "예측"
  serve: "서빙"
  predict_title: "파일의 모든 행에 답하기"
  predict_rows: "답할 행"
  predict_format: "결과 형식"
  same_format: "입력과 동일"
  labels: "라벨"
  json_schema: "JSON 스키마"
  predictions: "지금까지의 예측"
  predict_empty: "파일을 업로드하고 예측을 누르세요. 원래 열은 그대로 두고 각 행의 예측과 신뢰도를 붙여 돌려줍니다."
  predict_empty_title: "아직 예측이 없습니다"
  first_rows: "처음 몇 행"
  download_prediction: "{name} 다운로드"
  serve_title: "OpenAI API로 모델 서빙"
  serve_help: "서버는 대시보드를 끝내도 계속 동작합니다. 장치를 차지하므로 중지할 때까지 그 장치의 실행은 대기합니다."
  port: "포트"
  start_server: "서버 시작"
  stop_server: "서버 중지"
  serving: "서빙 중"
  serve_empty_title: "실행 중인 서버가 없습니다"
  serve_empty: "시작하면 주소와 호출 코드가 여기에 표시됩니다."
  expand: "확장"

goal:
  sft: "내 예시처럼 답하기"
  pt: "원문 텍스트로 학습"
  dpo: "좋은 답 선호하기"
  kto: "좋아요·싫어요로 학습"
  rm: "답에 점수 매기기"
  grpo: "보상으로 개선하기"
  ppo: "보상 모델에 맞추기"
  distill: "교사 모델에게 배우기"

answers:
  show: "표시"
  improved: "개선됨"
  regressed: "악화됨"
  forgetting: "망각 확인용 데이터셋"
  download: "CSV 다운로드"
  none: "해당하는 답변이 없습니다."
  title: "답변"
  all: "전체"
  right: "정답"
  wrong: "오답"
  find: "답변 검색"
  reasons: "심사 이유"
  wrote: "자유롭게 쓰면: {text}"
  classes: "클래스별"
  all_scores: "모든 점수 보기"
  fewer_scores: "주요 점수만 보기"

compare:
  waiting: "모두 끝나면 가장 좋은 실행을 알려 줍니다. 남은 실행: {count}개."
  no_scores: "점수가 있는 실행이 둘 미만이라 가장 좋은 것을 말할 수 없습니다."
  not_comparable: "같은 미학습 행에서 같은 지표로 채점되지 않아 점수로는 우열을 가릴 수 없습니다."
  evaluate: "둘을 같은 행으로 채점"
  best: "{best}이(가) 가장 좋습니다. 학습하지 않은 {rows}행에서 {metric} {score}(으)로 {rival}의 {rival_score}보다 뚜렷이 앞섭니다."
  no_clear_difference: "뚜렷한 차이가 없습니다. {metric}은(는) {best} {score}, {rival} {rival_score}이며 {rows}행으로는 구별할 수 없습니다."

rollouts:
  try: "보상 시험하기"
  trial: "보상 시험"
  choose: "보상을 하나 이상 고르세요."
  own_reward: "Python 파일을 작업 공간의 rewards/ 폴더에 두면 직접 만든 함수가 여기에 나옵니다."
  no_trial: "보상을 시험하면 학습 전에 몇몇 프롬프트의 생성 결과와 각 보상을 볼 수 있습니다."
  tried_at: "이 시험은 {time} 당시의 양식으로 한 것입니다."
  title: "{step}스텝의 롤아웃"
  completion: "생성 결과"
  own_answer: "행에 있는 답"
  best: "최고"
  worst: "최저"
  newest: "최신"
  no_signal: "신호 없음"
  all: "{count}개 모두"
  each_reward: "각 보상"
  validation_reward: "검증 프롬프트의 보상"

documents:
  skipped: "{file} 파일을 건너뜁니다. {reason}"
  scanned: "스캔한 문서라서 읽을 수 있는 텍스트가 없습니다. 먼저 OCR을 실행하세요."
  scanned_pages: "{file}: 다음 페이지는 읽을 수 있는 텍스트가 없는 그림이라 건너뜁니다: {pages}. 사용하려면 OCR을 실행하세요."
  encrypted: "암호화되어 있습니다. 암호가 없는 사본을 저장하세요."
  locked_word: "암호화되었거나 Word의 옛 형식입니다. 암호 없이 .docx로 저장하세요."
  broken: "손상되었습니다({reason}). 다시 저장하거나 내보내세요."
  empty: "텍스트가 없습니다."
  other_format: "읽을 수 없는 형식입니다. PDF나 .docx로 저장하세요."
  undecodable: "{line}번째 줄은 {encoding} 텍스트가 아닙니다. 파일을 UTF-8로 저장하세요."
  none: "{path} 폴더에 문서가 없습니다. 읽을 수 있는 확장자: {suffixes}."
  only_text: "{name}에는 문서가 들어 있는데 이 단계에는 프롬프트가 필요합니다. stage: pt로 설정하거나 tuneboard synthesize로 질문과 답을 만드세요."
  others_unread: "{name}: 다음 파일은 문서가 아니어서 읽지 않습니다: {files}."
  beside_data: "{name}: 폴더에 데이터 파일도 있어서 다음 문서는 읽지 않습니다: {files}. 학습하려면 별도 폴더로 옮기세요."
  missing: "{name}(이)라는 파일, 폴더 또는 데이터셋이 없습니다."
  not_a_document: "{name}은(는) 문서가 아닙니다. 읽을 수 있는 확장자: {suffixes}. 프롬프트 파일은 dataset으로 지정하세요."

synthesis:
  no_input: "질문을 만들 문서(documents)나 답할 프롬프트 데이터셋(dataset)을 지정하세요."
  no_teacher: "teacher_model을 실행, 모델 또는 OpenAI 방식 엔드포인트의 기본 URL로 설정하세요."
  no_tokens: "length 보상은 토큰을 세는데 엔드포인트는 토큰을 주지 않습니다. max_new_tokens나 직접 만든 함수를 쓰세요."
  documents_leave: "문서의 텍스트가 이 컴퓨터를 떠나 {host}(으)로 전송됩니다."
  prompts_leave: "프롬프트가 이 컴퓨터를 떠나 {host}(으)로 전송됩니다."
  go_on: "계속할까요? [y/N]"
  forecast: "전체 작업에는 구절 또는 프롬프트가 {total}개 있으며 약 {rows}행이 나올 것입니다. 교사 모델은 약 {read}개 토큰을 읽고 약 {written}개를 씁니다."
  counted: "{reason}: {count}"
  both: "{first}; {second}"
  done: "모델이 쓴 {rows}행을 {path}에, 홀드아웃 {held_out}행을 그 옆에 썼습니다. 제외: {set_aside}."
  ready: "{path}이(가) 준비되었습니다. 모델이 쓴 학습용 {rows}행과 홀드아웃 {held_out}행이 있습니다."
  previewed: "여기까지가 미리보기입니다. 나머지를 쓰려면 실행하세요: tuneboard resume {name}"
  unfinished: "{total}개 중 {done}개 후에 끝났으며 그 행은 보관됩니다. 계속하려면 실행하세요: tuneboard resume {name}"
  no_rows: "교사 모델이 쓸 수 있는 행을 만들지 못했습니다({set_aside}). 응답은 {path}에 있습니다. 더 강한 교사 모델을 써 보세요."
  nothing_to_ask: "{name}에는 교사 모델에게 물을 내용이 없습니다({set_aside})."
  output_in_use: "작업 {name}이(가) 다른 설정으로 {path}을(를) 쓰고 있습니다. 기다리거나 중지하거나 다른 출력을 고르세요."
  files_not_asked: "{name}: 다음 검증 및 테스트 파일에는 답하지 않습니다: {files}."
  out_of_memory: "장치 메모리가 부족합니다. 비어 있거나 더 큰 장치에서 재개하거나 더 작은 교사 모델을 고르세요. 지금까지의 행은 보관됩니다."
  start_here: "문서로 만들기"
  title: "교사 모델로 데이터셋 쓰기"
  written_by: "모델 {teacher}이(가) 작성"
  upload_files: "파일 업로드"
  upload_folder: "폴더 업로드"
  found: "찾은 문서: {count}"
  show_rows: "먼저 다섯 행 보기"
  write_all: "모든 행 쓰기"
  change: "설정 바꾸기"
  earlier: "이전 작업"
  asked: "처리됨"
  question: "질문"
  answer: "답"
  place: "출처"
  reason: "이유"
  set_aside: "제외: {set_aside}"
  all_set_aside: "전체는 작업 폴더의 set_aside.jsonl에 있습니다."
  row: "{place}\n  문: {question}\n  답: {answer}"

synthesis_kind:
  documents: "질문과 답 쓰기"
  prompts: "프롬프트 파일에 답하기"

set_aside:
  duplicate: "중복"
  unsupported: "구절에 근거 없음"
  needs_passage: "구절 자체를 언급함"
  unreadable: "읽을 수 없는 응답"
  cut_off: "max_new_tokens에서 잘림"
  no_answer: "교사 모델이 거부했거나 너무 김"
  wrong: "맞는 답 없음"
  low_reward: "min_reward 미만"
  unscored: "적용된 보상 없음"
  skipped_file: "건너뛴 파일"
  no_substance: "제목과 목차"
  repeated: "반복된 구절 또는 프롬프트"
  bad_row: "입력의 잘못된 행"

synthesis_label:
  documents: "문서"
  questions_per_passage: "구절당 질문 수"
  passage_tokens: "구절 길이"
  include_passage: "프롬프트에 구절 넣기"
  instructions: "추가 지시"
  min_reward: "최저 보상"

synthesis_option:
  agree: "전체 작업 전에 묻지 않습니다."
  teacher_model: "실행, 모델 또는 OpenAI 방식 엔드포인트의 기본 URL. 모델이 여럿이면 뒤에 #MODEL을 붙입니다."
  documents: "이 컴퓨터의 폴더 또는 파일: PDF, Word, Markdown, HTML, 텍스트."
  dataset: "답할 프롬프트. 학습에서 읽는 형식이면 무엇이든 됩니다."
  output: "쓸 .jsonl 또는 .json 파일. 기본은 데이터 폴더 안입니다."
  overwrite_output: "그 파일이 있으면 바꿉니다."
  preview: "다섯 행과 예상 토큰 수를 보여 준 뒤 멈춥니다."
  questions_per_passage: "요청할 질문 수. 기본은 3입니다."
  passage_tokens: "구절의 대략적인 최대 토큰 수. 기본은 400입니다."
  include_passage: "검색처럼 주어진 구절로 답하는 모델을 학습합니다."
  instructions: "누가 묻는지, 어떤 어조로 답할지 등 교사 모델에게 더 알릴 내용."
  num_generations: "이 수의 답 중 가장 좋은 것을 남깁니다. 기본은 보상이 있으면 4, 없으면 1입니다."
  min_reward: "가장 좋은 답의 보상이 이보다 낮으면 그 프롬프트를 제외합니다."
  reward_funcs: "가장 좋은 답을 고르는 보상: 내장 이름 또는 FILE.py:FUNCTION."
  temperature: "기본은 문서 0.3, 프롬프트 0.7입니다."
  top_p: "확률 합이 이 비율이 되는 상위 토큰에서 샘플링합니다. 기본은 1입니다."
  max_new_tokens: "응답의 최대 길이. 기본은 1024이고 추론하는 교사 모델은 8192입니다."
  val_size: "홀드아웃할 행의 비율 또는 수. 구절 단위로 나눕니다. 기본은 0.1입니다."
  max_samples: "처음부터 이 수만큼의 구절 또는 프롬프트만 처리합니다."

rate:
  by_trials: "학습률은 {rate}입니다. 규칙이 정한 {rule}에서 시작해 학습 행으로 {steps}스텝짜리 시험을 {count}번 하여 골랐습니다."
  by_rule: "학습률은 {rate}이며, 이 방법과 모델, 배치 크기에 대한 규칙만으로 정했습니다. {reason}"
  kept: "auto는 첫 스텝 전에만 학습률을 고르므로, 학습률은 체크포인트와 같은 {rate}로 유지됩니다."
  online: "예제를 직접 샘플링하는 단계에서는 시험을 하지 않습니다."
  short_run: "200스텝 미만의 실행에서는 시험이 시간을 너무 많이 늘립니다."
  few_rows: "시험에는 한 에포크가 7스텝 이상이 될 만큼의 학습 행이 필요합니다."
  hidden_state: "FP8, BatchNorm 또는 동적 RoPE가 이전 배치를 기억하므로 시험을 되돌릴 수 없습니다."
  no_disk: "시험에는 llamaboard_cache에 학습 가중치의 사본이 필요하지만 쓸 수 없었습니다. 디스크 여유 공간을 확인하세요."
  before_trials: "{summary} 이 값들은 auto의 시작값 {rate}에서 나온 것입니다. 200스텝 이상의 실행에서는 시험으로 바뀔 수 있습니다."
  trials: "시험"
  trial_rate: "시험한 학습률"
  diverged: "발산"

speed:
  share: "학습 스텝은 이 장치의 행렬 곱 속도의 {share}로 실행되었습니다."
  none_missed: "이 실행은 이 장치의 모든 빠른 경로를 사용했습니다."
  missed: "{path}을(를) 사용하지 않았습니다: {reason}."
  setting: "{key} 설정 때문에 사용할 수 없습니다"
  unsuited: "모델에 드롭아웃이 있거나 일치 검사를 통과하지 못했습니다"
  no_bf16: "이 장치에는 이 실행에 쓸 수 있는 16비트 연산이 없습니다"
  overflows: "모델이 16비트에서 오버플로됩니다"
  other_adapter: "어댑터의 일부 층이 일반 LoRA가 아닙니다"
  memory: "메모리가 부족했습니다"
  one_worker: "스레드 2, 4, 6, 8개의 단일 프로세스, 자동 마이크로배치 크기, 텍스트 모델의 드롭아웃 없는 일반 LoRA가 필요합니다"
  no_flash: "16비트와 Ampere 이후의 GPU가 필요합니다"
  no_fla: "fla 추가 패키지가 필요합니다"
  too_short: "실행이 짧아 컴파일 시간을 만회할 수 없습니다"
  as_before: "실행을 시작할 때 사용하지 않았습니다"
  no_faster: "이 장치에서는 더 빠르지 않았습니다"
  compiler_failed: "컴파일에 실패했습니다({reason})"
  compiled_differs: "컴파일된 {name}의 결과가 달랐습니다"
  compile_refused: "compile_kernels가 true이지만 {reason}. auto로 설정하세요."

fast_path:
  half_precision: "16비트 연산"
  packing: "패킹"
  shared_prefixes: "접두사 공유"
  chunked_head: "분할 출력층"
  fused_layers: "융합 층"
  fused_lora: "융합 LoRA"
  saved_activations: "모든 활성값 보관(일부는 다시 계산)"
  cpu_workers: "CPU 워커 두 개"
  flash_attention: "Flash Attention"
  delta_rule_kernel: "델타 규칙 커널"
  compiled_kernels: "컴파일된 커널"

review:
  near_duplicates: "학습 행 {count}개가 다른 행과 거의 같습니다. 예를 들어 {file}의 {row}행은 {first_file}의 {first_row}행과 비슷합니다. 여러 번 반영되므로 의도한 것이 아니면 제거하세요."
  conflicts: "{count}개 행이 같은 프롬프트에 서로 다른 답을 줍니다. 예를 들어 {file}의 {row}행과 {first_file}의 {first_row}행이 다릅니다. 여러 답이 맞는 경우가 아니면 고치세요."
  near_leaks: "홀드아웃 행 {count}개가 학습 행과 거의 같아 점수가 실제보다 좋게 나올 수 있습니다. 예를 들어 {file}의 {row}행은 {first_file}의 {first_row}행과 비슷합니다. 각 쌍에서 하나를 제거하세요."
  found: "{rows}개 행 중 {count}개가 틀린 것으로 보입니다."
  clean: "{rows}개 행 중 틀려 보이는 행이 없습니다."
  no_losses: "이 실행에는 행별 손실 기록이 없어, 모델이 외운 오답은 찾기 더 어렵습니다."
  no_model: "학습된 모델 없이 검토했습니다. {reason}"
  out_of_memory: "장치 하나의 메모리에 들어가지 않습니다."
  other_stage: "모델의 손실로 오답을 알 수 있는 것은 sft뿐입니다. 이 {stage} 실행의 행은 서로 비교만 했습니다."
  data_changed: "{names}의 내용이 이 실행이 읽은 행과 다릅니다. 데이터를 복원하거나, 현재 데이터로 학습한 뒤 그 실행을 검토하세요."
  not_a_training_run: "{name}은(는) Tuneboard의 학습 실행이 아니므로 검토할 행이 없습니다."
  ended: "검토가 끝나기 전에 종료되었습니다. 다시 시작하세요."
  nothing_to_save: "먼저 한 행 이상을 고치거나 제외하세요."
  all_dropped: "학습 행이 하나도 남지 않는 데이터셋이 있습니다. 일부를 유지하세요."
  cannot_write_row: "{file}의 {row}행은 새 파일에서 다르게 읽히므로 저장하지 않았습니다. 그 행을 제외하거나 원본 파일에서 고치세요."
  saved: "{fixed}개 행을 고치고 {dropped}개 행을 제외해 저장했습니다: {names}. 원본은 그대로입니다."
  unreadable: "원본의 {count}개 행은 읽을 수 없어 새 버전에 포함되지 않았습니다."
  empty_fix: "올바른 답을 입력하거나 행을 제외하세요."
  place: "{file}의 {row}행"
  prompt: "프롬프트"
  answer: "답"
  suggestion: "제안"
  score: "점수"
  row: "행"
  decision: "결정"
  more: "--json은 모든 행을 나열합니다. 행을 고치거나 제외하려면 대시보드에서 실행을 열고 행 검토를 클릭하세요."
  title: "행 검토"
  about: "검토는 이 실행의 행을 답이 틀렸을 가능성 순으로 정렬합니다. 모델로 모든 행을 한 번 처리합니다."
  start: "검토 시작"
  all: "전체"
  none_here: "해당하는 행이 없습니다."
  keep: "유지"
  fix: "고치기"
  drop: "제외"
  edit: "이 답 사용"
  reason_gain: "모델이 보기에 이 답은 다른 행의 프롬프트 뒤에서도 자신의 프롬프트 뒤와 비슷하게 그럴듯합니다."
  undo: "되돌리기"
  right_answer: "올바른 답"
  edit_help: "Enter로 저장하고 Shift+Enter로 줄을 바꿉니다."
  tally: "유지 {keep}, 고침 {fix}, 제외 {drop}."
  save: "새 버전으로 저장"
  train_again: "저장하고 다시 학습"
  held_out_changed: "홀드아웃 행을 바꿨으므로 첫 실행의 점수는 다른 답에 대한 것입니다. 새 실행이 끝나면 여기서 둘을 같은 행으로 평가하세요."
  tag_suspect: "의심"
  tag_conflict: "충돌"
  tag_duplicate: "중복"
  tag_leak: "누출"
  tag_held_out: "홀드아웃"
  reason_none: "이 답을 의심할 근거가 거의 없습니다."
  reason_loss: "모델이 이 답을 받아들이기 어려워했습니다. 손실이 다른 행보다 표준편차의 {deviations}배 높았습니다."
  reason_probe: "다른 행으로 판단할 때 이 답은 프롬프트에 맞지 않습니다."
  reason_outvoted: "같은 프롬프트에 다른 답을 준 행이 더 많습니다(예: {file}의 {row}행)."
  reason_conflict: "{file}의 {row}행은 같은 프롬프트에 다른 답을 줍니다."
  reason_duplicate: "{file}의 {row}행과 중복됩니다."
  reason_near_duplicate: "{file}의 {row}행과 거의 같습니다."
  reason_leak: "홀드아웃 행이지만 프롬프트가 학습에 누출되어 점수에 포함되지 않습니다."
  reason_near_leak: "홀드아웃 행이지만 학습 행인 {file}의 {row}행과 거의 같아 누출에 해당합니다."
  weak: "모델도 다른 행도 이 답들을 잘 예측하지 못하므로 틀린 행의 점수가 낮을 수 있습니다. 그래도 상위 행을 확인하거나, 더 많이 학습한 실행을 검토하세요."

expand:
  title: "LLaMA Pro용 블록 추가"
  start: "블록 추가"
  abort: "중단"
  empty_title: "모델에 배울 공간을 더하세요"
  empty: "새 블록은 학습하기 전까지 아무것도 바꾸지 않으며, 학습할 때 원래 가중치는 고정해 둘 수 있습니다."
  aborted: "확장이 중단되었고 아무것도 남기지 않았습니다."
  busy: "다른 확장이 실행 중입니다. 기다리거나 중단하세요."
  exists: "{path}이(가) 이미 있으며 확장은 덮어쓰지 않습니다. 새 폴더를 고르세요."
  adapter: "{name}은(는) 어댑터입니다. 먼저 tuneboard export로 병합한 뒤 그 결과를 확장하세요."
  uneven: "{key} 값은 {name}의 레이어 {layers}개를 나누어떨어지게 해야 합니다. 가능한 값: {divisors}."
  changes_model: "새 블록이 {name}의 계산 결과를 바꾸므로 아무것도 쓰지 않았습니다: {reason}. 다른 num_expand를 시도하거나 LoRA로 학습하세요."
  not_identity: "블록 {index}이(가) 입력을 그대로 전달하지 않습니다"
  train_it: "모델은 레이어가 {layers}개이며 원본과 같은 출력을 냈습니다. 새 블록을 학습하려면 model_name_or_path: {path}, finetuning_type: freeze, use_llama_pro: true, freeze_trainable_layers: {count}(으)로 설정하세요."
  normalized_output: "이 계열은 각 블록의 출력을 정규화하므로 새 블록의 첫 업데이트가 증폭됩니다. 워밍업을 쓰고 처음 몇 스텝의 손실을 지켜보세요."
  not_expanded_so: "{key} 값 {count}은(는) 모델의 레이어 {layers}개를 나누어떨어지게 하지 않습니다. use_llama_pro에서는 추가한 블록 수로 지정하세요."
  no_gradient: "{key}에 새 블록의 출력 프로젝션이 빠져 있습니다. 그 값이 0이어서 앞부분은 아무것도 배울 수 없습니다. o_proj나 down_proj 등을 추가하세요."
  no_blocks: "{name}의 가중치에서 디코더 블록 목록을 하나로 정할 수 없어 확장할 수 없습니다."

ray:
  bad_options: "ray_init_kwargs는 {{address: auto}}처럼 ray.init 키워드의 맵이어야 합니다. runtime_env와 env_vars도 맵입니다."
  secret_option: "ray_init_kwargs의 {name}에 비밀번호나 키가 있어 실행과 함께 저장됩니다. 이를 지우고 클러스터 노드에서 설정하세요."
  secret_dropped: "ray_init_kwargs의 비밀 값은 저장되지 않습니다. 워커는 대신 Tuneboard의 환경 변수에서 받습니다: {names}."
  secret_not_set: "ray_init_kwargs는 비밀 값 {name}을(를) 저장하지 않습니다. Tuneboard를 시작하기 전에 그 환경 변수를 설정하세요."
  chooses_devices: "기존 Ray 클러스터에서는 Ray가 GPU를 고릅니다. {key}을(를) 비워 두거나 cpu로 설정하세요."
  stays_private: "실행이 시작하는 클러스터에는 대시보드가 없고 루프백에서만 수신합니다. ray_init_kwargs에서 {name}을(를) 지우거나 ray start로 직접 클러스터를 시작하세요."
  not_named: "이 실행의 ray_init_kwargs는 이 작업 공간에서 지정한 것이 아니며, 패키지를 설치하고 키를 클러스터로 보낼 수 있습니다. 확인한 뒤 tuneboard resume으로 다시 지정하거나, num_processes를 설정해 Ray 없이 재개하세요."
  not_connected: "Ray가 {address}의 클러스터를 사용할 수 없습니다({reason}). ray_init_kwargs와 RAY_ADDRESS, 그리고 이 머신이 클러스터의 노드인지 확인하세요. {{address: local}}이면 실행이 자체 클러스터를 시작합니다."
  too_few_gpus: "ray_num_workers는 {workers}인데 Ray 클러스터의 GPU는 {count}개분입니다. 값을 낮추거나 노드를 추가하세요. GPU 없이 학습하려면 devices: cpu를 설정하세요."
  too_few_cpus: "ray_num_workers는 {workers}인데 Ray 클러스터의 CPU는 {count}개분입니다. 값을 낮추거나 노드를 추가하세요."
  no_such_node: "{key}은(는) {node}인데, 그 주소로 워커를 둘 수 있는 Ray 클러스터 노드가 없습니다. 가능한 노드를 지정하거나 비워 두세요."
  not_shared: "Ray 노드 {node}이(가) {path}을(를) 볼 수 없거나 쓸 수 없습니다. 모든 노드에서 작업 공간과 실행 폴더가 공유 디스크의 같은 경로에 있어야 합니다."
  missing_package: "Ray 노드 {node}에 {names}이(가) 없습니다. 그 노드의 Python({python})에 설치하거나 ray_init_kwargs의 runtime_env에 적으세요."
  versions_differ: "Ray 노드 {node}에는 {name} {version}, {other}에는 {other_version}이(가) 있습니다. 모든 노드에 같은 버전을 설치하세요."
  not_started: "Ray가 워커를 시작하지 못했습니다({reason}). Ray의 전체 메시지는 로그에 있습니다."
  worker_lost: "Ray가 노드 {node}에서 랭크 {rank}의 워커를 잃어 나머지도 종료했습니다. 이유는 로그에 있습니다. 재개하면 마지막 체크포인트부터 이어집니다."
  waiting: "Ray가 워커의 장치를 확보하기를 기다리는 중입니다. 다른 작업이 사용 중일 수 있습니다."
  placed: "랭크 {rank}은(는) Ray 노드 {node}({id})에 있습니다."
  estimated_here: "시간과 메모리는 이 머신의 장치 기준 추정치이며 Ray 클러스터의 장치와 다를 수 있습니다. 클러스터 기준은 tuneboard check --gpu를 사용하세요."
  no_client: "{address}은(는) Ray Client 주소이며 Tuneboard는 이를 쓰지 않습니다. 클러스터의 노드에서 ray_init_kwargs에 {{address: auto}}를 지정해 Tuneboard를 실행하세요."

view:
  empty_title: "아직 실행이 없습니다"
  empty: "학습 탭에서 시작을 눌러 내장 예제를 해 보세요. 작은 모델이 문의 메시지를 JSON 티켓으로 바꾸는 법을 CPU에서 몇 분 만에 배웁니다."
  stop: "저장 후 중지"
  abort: "강제 종료"
  resume: "재개"
  resume_elsewhere: "다른 장치에서 재개"
  as_before: "이전과 동일"
  stopping: "다음 스텝에서 중지합니다"
  device_borrowed: "디바이스 대기 중: {who}"
  queue_position: "디바이스 대기 순서 {place}번째"
  step: "스텝"
  loss: "손실"
  time_left: "남은 시간"
  duration: "소요 시간"
  speed: "초당 토큰 수"
  memory: "최대 메모리"
  training_loss: "학습 손실"
  validation_loss: "검증 손실"
  lr: "학습률"
  grad_norm: "그래디언트 노름"
  log: "로그"
  progress: "진행률"
  resume_help: "바꿀 항목을 입력한 다음 ‘재개’ 버튼을 누르세요."
  active: "실행 중 및 대기 중"
  go_train: "실행 설정하기"
  best_checkpoint: "최고: checkpoint-{step}"
  best_step: "최고: {step}스텝, 저장 안 됨"

runs:
  name: "실행"
  status: "상태"
  model: "모델"
  data: "데이터"
  started: "제출 시각"
  duration: "소요 시간"
  best: "최고"
  copy: "폼에 복사"
  continue: "이어서 학습"
  download: "결과 다운로드"
  delete_question: "{path} 폴더를 모델, 체크포인트, 로그와 함께 삭제할까요? 되돌릴 수 없습니다."
  no_weights: "{name} 실행에는 아직 저장된 가중치가 없습니다."
  no_result: "{name} 실행에는 아직 결과가 없습니다. 완료될 때까지 기다리세요."
  copied: "{name}의 설정을 폼에 복사했습니다."
  scores: "튜닝 모델 점수"
  differences: "서로 다른 설정"
  same_settings: "이 실행들은 설정이 같습니다."
  too_many: "최대 {limit}개까지 비교할 수 있습니다. 더 적게 선택하세요."
  delete_nested: "다음 실행은 그 안에 있어 함께 삭제됩니다: {names}."
  delete_dependents: "다음 실행은 그 가중치를 불러오므로 재개, 평가, 내보내기를 못 하게 될 수 있습니다: {names}."
  allow_code: "이 모델의 자체 코드 실행 허용"
  code_allowed: "이 실행에서는 이제 {name}에 딸린 코드를 실행할 수 있습니다."
  find: "이름, 모델, 데이터, 상태로 찾기"
  none_found: "일치하는 실행이 없습니다."
  result: "결과"
  compare: "실행 {count}개 비교"
  tick_to_compare: "비교할 실행 선택"
  continued: "이제 양식은 {name}의 가중치에서 새 실행을 시작합니다."
  deleted: "{name}을(를) 삭제했습니다."
  about: "이 실행 정보"
  notices: "참고"
  built_on: "기반"
  built_from: "이 실행을 기반으로 한 것"
  checkpoints: "체크포인트"
  settings: "설정"
  none: "아직 실행이 없습니다."

reading:
  empty: "{file}에 데이터 행이 없습니다. 예제를 추가하거나 다른 파일을 선택하세요."
  not_text: "{file}은(는) 텍스트 파일이 아니거나 손상되었습니다. CSV, JSON, JSONL, xlsx 또는 Parquet으로 저장하세요. 텍스트가 맞다면 encoding을 설정하세요."
  other_format: "{file} 파일은 아카이브나 문서이거나, 구형 또는 암호가 걸린 통합 문서입니다. 데이터를 CSV, JSON, JSONL, xlsx 또는 Parquet 형식으로 저장하세요."
  needs_package: "{file} 파일을 읽으려면 {package} 패키지가 필요합니다. 데이터를 JSONL 또는 CSV로 저장하거나 실행하세요: {command}"
  hub_failed: "허브에서 {name} 데이터셋을 로드할 수 없습니다: {reason} 이름, subset, split, folder와 연결 상태를 확인하세요."
  hub_unreachable: "{name}의 파일을 아직 받지 않았고 허브에 연결할 수 없습니다. 연결과 HF_HUB_OFFLINE을 확인하세요."
  no_such_split: "{name}에는 {split} 스플릿이 없습니다. 있는 스플릿: {splits}. 데이터 탭이나 dataset_info.json 또는 dataset_options의 split으로 고르세요."
  splits_skipped: "{name}: {split} 스플릿을 읽었고 다음은 읽지 않았습니다: {others}."
  bad_slice: "스플릿 {split}의 범위가 올바르지 않습니다. train[:1000]이나 train[10%:90%]처럼 쓰세요."
  several_parts: "{file}에 테이블이 여러 개 있습니다: {parts}. 하나만 남기거나 dataset_info.json 항목의 split으로 하나를 지정하세요."
  several_sheets: "{file}에는 데이터가 있을 만한 시트가 여러 개 있습니다(괄호 안은 행 수): {sheets}. 대시보드의 데이터 탭이나 sheet 설정으로 하나를 고르세요."
  no_such_sheet: "{file}에는 {sheet} 시트가 없습니다. sheet를 다음 중 하나로 설정하세요: {sheets}."
  sheets_skipped: "{file}: {sheet} 시트를 읽었고 다음 시트는 건너뛰었습니다: {others}. 숫자는 행 수입니다. 다른 시트를 읽으려면 데이터 탭에서 고르거나 sheet를 설정하세요."
  unmapped: "{file} 파일을 어떻게 읽어야 할지 알 수 없습니다. {cause} 열 목록: {columns}. 대시보드의 '데이터' 탭이나 columns 설정에서 각 열의 역할을 지정하세요(예: {{prompt: NAME, response: NAME}}). 위 목록이 열 이름이 아니라면 헤더 행을 추가하세요."
  mostly_bad: "{rows}개 행 중 {bad}개를 쓸 수 없어 {file} 파일이 거부되었습니다. 예를 들어 {row}행: {reason} 파일을 고치거나 columns 설정을 확인하세요."
  misread: "{file}은(는) {row}행 때문에 사용할 수 없습니다: {reason}"
  bad_num_samples: "{name} 데이터셋의 num_samples가 {samples}입니다. 0보다 큰 정수로 바꾸거나 제거하세요."
  too_few_samples: "{name} 데이터셋의 num_samples는 {samples}인데 행은 {rows}개뿐이며, 행을 반복해 채우지는 않습니다. num_samples를 낮추거나 제거하세요."
  limit:
    record: "{file}의 {row}행이 {limit} MB보다 큽니다. 닫히지 않은 따옴표가 있는지 확인하거나, 행을 나누거나, max_record_mb를 높이세요."
    depth: "{file}의 {row}행은 중첩 깊이가 {limit}단을 넘습니다. 평탄화하거나 max_record_depth를 높이세요."
    unpacked: "{file} 파일은 압축을 풀면 {limit} MB를 넘습니다. 파일을 나누거나 max_unpacked_mb를 높이세요."
  columns:
    unknown: "열 이름만으로는 프롬프트와 답변, 대화, 원시 텍스트를 찾을 수 없습니다."
    no_pair: "항목에 ranking이 설정되어 있지만 chosen과 rejected 열이 없습니다."
    missing: "{column} 열은 없습니다."
    several: "{role} 역할에 해당할 수 있는 열이 여러 개입니다: {columns}."
    one_way: "{cause} 한 가지 방법은 columns를 {mapping}(으)로 설정하는 것입니다."
    left_out: "답변이 {columns}에 따라 달라질 수 있는데 이 열이 빠지게 됩니다. 프롬프트에 넣으려면 columns를 {mapping}(으)로, 빼고 학습하려면 {without}(으)로 설정하세요."
    maybe_answer: "원시 텍스트로 읽으면 {columns} 없이 학습됩니다. 그것이 답변이라면 columns를 {mapping}(으)로 설정하세요. 원시 텍스트로 학습하려면 stage: pt로 하거나 columns를 {without}(으)로 설정하세요."
  row:
    broken_json: "올바른 JSON이 아니거나 중간에 잘렸습니다({detail})."
    not_an_object: "이름 있는 필드로 된 JSON 객체가 아닙니다."
    repeated_key: "{column} 키가 두 번 이상 나옵니다."
    other_columns: "이 행의 키: {columns}. {cause}"
    extra_cells: "셀이 {found}개인데 헤더는 {expected}개입니다. 구분자가 들어 있는 셀은 따옴표로 감싸세요."
    cell_count: "셀이 {found}개인데 표의 열은 {expected}개입니다."
    open_quote: "따옴표가 닫히지 않았거나 셀 안의 따옴표를 두 번 겹쳐 쓰지 않았습니다."
    repeated_header: "헤더가 반복된 행입니다."
    undecodable: "파일의 인코딩으로 읽을 수 없는 바이트가 있습니다."
    formula_error: "{column}에 스프레드시트 오류({code})가 있습니다."
    not_text: "{column}에 텍스트 대신 리스트, 객체 또는 바이너리 데이터가 있습니다."
    cell_not_json: "{column} 값은 JSON 리스트나 객체여야 하는데 그렇지 않습니다."
    media: "여기서 이 모델로 학습할 수 없는 {kind} 데이터가 있습니다. 이미지와 동영상은 Qwen3.5 같은 비전 모델이 필요하며 프롬프트에 있어야 합니다. 오디오에는 Qwen2-Audio 같은 모델이 필요합니다."
    not_turns: "{column} 값이 역할과 내용을 갖춘 턴의 리스트가 아닙니다."
    unknown_role: "{role} 역할을 알 수 없습니다. system, user, assistant, tool 중 하나를 쓰거나 dataset_info.json에 tags를 설정하세요."
    bad_weight: "턴의 {key} 값이 {value}이지만, 턴은 전체를 학습하거나 전혀 학습하지 않는 것만 가능합니다. 1이나 0, 또는 true나 false를 쓰세요."
    trained_prompt: "{key}이(가) 어시스턴트가 아닌 턴의 학습을 요구합니다. 제거하세요. train_on_prompt를 쓰면 모든 프롬프트를 학습합니다."
    partly_trained: "한 답변의 일부만 학습하도록 표시되어 있습니다. 텍스트와 호출에 같은 플래그를 지정하세요."
    nothing_trained: "답변이 학습하지 않도록 표시되어 있습니다."
    unknown_part: "알 수 없는 유형 {kind}의 콘텐츠 파트가 있습니다."
    no_such_choice: "{column} 값이 {value}인데 어떤 선택지에도 해당하지 않습니다."
    counts_from_one: "{column} 값이 {value}이므로 선택지를 1부터 세는 것 같지만 앞쪽 행에서는 드러나지 않았습니다. 답을 알파벳이나 텍스트로 쓰세요."
    bad_history: "{column} 값이 [프롬프트, 답변] 쌍의 리스트가 아닙니다."
    bad_tools: "이름이 있는 객체 형식이 아닌 도구가 있습니다."
    bad_tool_call: "도구 호출에 이름이 없거나 인수가 JSON 객체가 아닙니다."
    bad_label: "{column} 값은 true 또는 false여야 하는데 {value}입니다."
    uneven_pair: "선호 쪽과 비선호 쪽은 어시스턴트의 마지막 턴만 달라야 합니다."
    same_answers: "선호 답변과 비선호 답변이 같습니다."
    no_answer: "대화에 답변이 없습니다."
    empty_answer: "빈 답변이 있습니다."
    empty_prompt: "프롬프트가 비었거나 없습니다."
    empty_text: "텍스트가 비어 있습니다."
    media_missing: "{folders}에 {name} 파일이 없습니다. 경로를 고치거나 media_dir을 설정하세요."
    media_remote: "{name}은(는) 웹 주소이며 Tuneboard는 웹에서 파일을 가져오지 않습니다. 다운로드한 뒤 경로를 지정하세요."
    media_malformed: "{name}은(는) 경로, base64 데이터 URL, 파일의 바이트 중 어느 것도 아닙니다."
    media_count: "파일은 {files}개인데 프롬프트의 {mark} 표시는 {marks}개입니다. 파일마다 표시를 하나씩 쓰세요."
    media_outside: "{name}은(는) 이 데이터셋의 자체 다운로드에 없는 파일이며, 허브의 데이터셋은 다른 파일을 가리킬 수 없습니다. 이미지를 따로 받았다면 media_dir을 그 폴더로 설정하세요."
  repair:
    both: "{first} {second}"
    quotes: "따옴표가 CSV 규칙에 맞지 않아 입력된 그대로 두었습니다."
    joined_lines: "따옴표 때문에 {last}번째 줄까지 한 행으로 합쳐졌지만 각각 별도의 행처럼 보입니다. 그렇다면 그 따옴표를 지우거나 두 번 쓰세요."
    surrogate: "불완전한 문자(짝 없는 서로게이트)를 U+FFFD로 바꿨습니다."
    two_systems: "대화에 시스템 턴이 이미 있어 시스템 열을 제외했습니다."
    unanswered: "마지막 답변 뒤의 턴을 제외했습니다."
    untrained_end: "마지막 학습 대상 답변 뒤의 턴을 제외했습니다."
    media_unmarked: "{mark} 표시가 없어 파일을 첫 프롬프트의 맨 앞에 넣었습니다."
  garbled: "{file}을(를) {encoding}(으)로 읽었더니 {line}번째 줄의 글자가 깨졌습니다: “{text}”. encoding을 파일 본래의 인코딩(예: utf-8, cp949)으로 설정하세요. UTF-8 파일에 다른 인코딩의 행이 섞여 있다면 utf-8로 설정할 때 그 행은 제외되고 목록에 표시됩니다."
  encoding_guessed: "{file}은(는) UTF-8이 아니어서 {encoding}(으)로 읽었습니다: “{text}”. 글자가 틀렸다면 encoding을 설정하세요."
  encoding_given: "{file}을(를) {encoding}(으)로 읽었습니다."

unusable:
  template_refused: "채팅 템플릿이 이 행을 거부합니다({reason})."
  no_answer_rendered: "추론과 학습 제외로 표시된 턴을 빼면 학습할 답변이 없습니다."
  thumbs_down: "나쁨으로 표시된 답변입니다. 학습에 쓰려면 stage: kto로 설정하세요."
  too_long: "{length}토큰이라 cutoff_len({cutoff})을 넘습니다."
  prompt_fills_cutoff: "프롬프트가 길어 cutoff_len({cutoff}) 안에 답변이 들어갈 자리가 없습니다(이 행은 {length}토큰)."
  truncated: "{length}토큰을 cutoff_len({cutoff})에 맞게 잘랐습니다."
  not_a_pair: "비선호 답변이 없습니다. 이 학습 단계에는 chosen과 rejected 열이 필요합니다. 단일 답변이면 stage: sft로, 좋음·나쁨이 표시되어 있으면 kto로 설정하세요."
  same_tokens: "채팅 템플릿이 두 답변을 같은 토큰으로 바꾸므로 학습할 선호도가 없습니다."
  no_feedback: "좋음·나쁨이 표시된 단일 답변이 아닙니다. true와 false로 된 kto_tag 열을 추가하세요. 쌍이면 stage: dpo로, 일반 답변이면 sft로 설정하세요."
  not_raw_text: "이 행은 대화인데 pt 단계는 원시 텍스트를 받습니다. stage: sft로 설정하거나 columns: {{prompt: NAME}} 형식으로 텍스트 열을 지정하세요."
  part_left_out: "채팅 템플릿이 다음을 빠뜨립니다: {part}."
  flag_with_train_on_prompt: "학습하지 않도록 표시된 답변이 있지만 train_on_prompt는 그것을 학습합니다. train_on_prompt를 끄세요."
  oldest_turns: "가장 오래된 {count}개 턴을 빼고, 그래도 cutoff_len {cutoff}을 넘는 부분은 잘랐습니다."

part:
  system: "시스템 프롬프트"
  question: "사용자 턴"
  text: "답변의 일부"
  reasoning: "추론"
  tools: "도구 목록"
  call: "도구 호출"
  parallel_call: "한 턴의 두 번째 이후 도구 호출"
  text_beside_call: "도구 호출과 함께 있는 텍스트"
  result: "도구 결과"

generation:
  bad_constraint: "이 스키마 또는 문법을 적용할 수 없습니다: {reason}"
  bad_ids: "프롬프트나 이어지는 내용이 비어 있거나, 모델의 토큰 {vocabulary}개에 없는 ID를 포함합니다. 이 모델의 토크나이저를 사용하세요."
  unknown_adapter: "모델에 {name} 어댑터가 없습니다. 다음 중에서 선택하세요: {known}."
  not_finite: "모델의 출력이 유한하지 않습니다. 더 넓은 compute_type을 선택하세요. fp32에서 발생하면 가중치가 손상된 것입니다."
  too_long: "이 요청에는 {tokens} 토큰의 캐시가 필요하지만 메모리는 {capacity} 토큰만 허용합니다. 프롬프트나 답변을 줄이거나 메모리를 확보하세요."
  fallback: "연속 배칭이 이 모델 또는 프롬프트에 맞지 않아({reason}) transformers의 generate를 사용합니다. 더 느리지만 결과는 같습니다."
  has_pictures: "이미지, 동영상 또는 오디오가 있습니다"

gpu:
  cpu_build: "torch {version} 빌드는 CPU 전용이므로 GPU {name}을(를) 쓰지 않습니다. 학습이 몇 배 느려집니다. 맞는 빌드를 설치하려면 Tuneboard를 닫고 실행하세요: {command}"
  driver_too_old: "torch {version}이(가) CUDA {cuda}을(를) 시작하지 못해 GPU {name}을(를) 쓰지 않습니다. 드라이버가 오래되었을 가능성이 높으며 학습이 몇 배 느려집니다. 드라이버를 업데이트하거나 Tuneboard를 닫고 실행하세요: {command}"
  too_old: "GPU {name}은(는) 너무 오래되어 torch {version}에서 지원되지 않습니다. devices를 cpu로 설정하거나 Tuneboard를 닫고 이전 CUDA 빌드를 설치하세요: {command}"

account:
  no_rows_left: "{name}의 {rows}개 행을 하나도 쓸 수 없습니다. {file}의 {row}행: {reason} 데이터나 해당 설정을 고치세요."
  rows_dropped: "{name}: {rows}개 행 중 {count}개를 제외했습니다. 첫 번째는 {file}의 {row}행입니다: {reason}"
  rows_truncated: "{name}: {rows}개 행 중 {count}개를 잘랐습니다. 첫 번째는 {file}의 {row}행입니다: {reason}"
  rows_repaired: "{name}: {rows}개 행 중 {count}개를 보정했습니다. 첫 번째는 {file}의 {row}행입니다: {reason}"
  mixing_leaves_out: "이 가중치로 혼합하면 학습 행 {rows}개 중 {count}개가 제외됩니다. mix_strategy를 interleave_over로 하면 모두 사용합니다."
  unused_columns: "{name}: 다음 열은 사용되지 않습니다: {columns}. 사용하려면 columns에서 역할을 지정하세요."
  partly_unused_columns: "{name}: 다음 열은 각 행의 다른 키에 따라 일부 행에서만 사용됩니다: {columns}."
  unused_turn_keys: "{name}: 턴 안의 다음 키는 읽지 않습니다: {columns}."
  changed_while_read: "읽는 도중에 {name} 파일이 바뀌었습니다. 쓰기 작업이 끝난 뒤 다시 시도하세요."
  template_leaves_out_prompts: "채팅 템플릿이 사용자의 프롬프트를 누락합니다. 템플릿을 고치거나 template을 plain으로 설정하세요."
  one_prompt: "모든 행의 프롬프트가 같아 val_size로 떼어 둘 행이 없고 점수도 나오지 않습니다. eval_dataset에 다른 행을 지정하세요."
  held_out_is_cut: "max_samples 때문에 {name}의 처음 {count}개 행만 채점용으로 읽습니다."
  files_held_out: "{name}: 다음 파일은 검증과 채점용으로 떼어 두며 학습하지 않습니다: {files}."
  files_not_trained: "{name}: 다음 검증 및 테스트 파일은 학습하지 않습니다: {files}. 점수는 eval_dataset 기준입니다."
  files_unlisted: "{name}: 다음 파일은 README.md에서 선택한 서브셋과 스플릿에 속하지 않아 읽지 않습니다: {files}."
  trained_left_out: "떼어 둔 {rows}개 행 중 {count}개는 이 실행 또는 그 바탕이 된 실행에서 프롬프트가 학습됩니다. 이 행들은 검증과 점수에서 제외합니다. 첫 번째는 {file}의 {row}행입니다."
  none_unseen: "떼어 둔 {rows}개 행 모두 이 실행 또는 그 바탕이 된 실행에서 프롬프트가 학습됩니다. 학습은 진행되지만 검증, 조기 종료, 점수는 없습니다. 필요하면 다른 행을 떼어 두세요."
  stored_tokens: "이 실행은 이전 릴리스에서 시작되었습니다. 그때 저장한 토큰으로 계속하며 파일은 다시 읽지 않습니다."

stream:
  sample: "데이터를 스트리밍하므로 처음 {count}개 행의 표본입니다. 이후에 제외되는 행은 실행 중에 집계되고 목록에 기록됩니다."
  rows_read: "{name}: {rows}개 행을 스트리밍했습니다. 제외, 단축, 복구된 행은 실행 폴더의 {file}에 있습니다."
  held_out: "{name}: {count}개 행은 검증용 행이거나 그와 프롬프트가 같아 학습하지 않았습니다."
  online: "stage: {stage}에서는 프롬프트를 스트리밍할 수 없습니다. streaming을 끄고 max_samples로 앞부분만 읽으세요."
  needs_max_steps: "스트림의 길이는 미리 알 수 없으므로 streaming에는 {key}가 필요합니다. 학습할 스텝 수를 지정하세요."
  no_epochs: "streaming에서는 에포크 길이를 미리 알 수 없습니다. {key}에 스텝 수를 지정하세요."
  val_size_is_share: "streaming에서는 {key}가 행 수여야 하는데 {value}은(는) 비율입니다. 500 같은 수나 0으로 지정하세요."
  needs_encoding: "{file}은(는) 스트리밍되는데 앞부분이 UTF-8이 아닙니다. encoding을 cp1252 등 파일의 인코딩으로 지정하세요. utf-8로 하면 손상된 행은 제외되고 목록에 기록됩니다."
  needs_download: "{name}은(는) 파일이 zip이거나 행으로 바꾸는 데 datasets 라이브러리가 필요해 스트리밍할 수 없습니다. streaming을 끄세요."
  slice_needs_count: "{name}의 분할 {split}은(는) 먼저 모든 행을 세어야 하므로 스트리밍할 수 없습니다. train[:100000]처럼 행 번호로 지정하세요."
  nothing_to_train: "{names}에 학습할 행이 남지 않았습니다. 모두 제외되었거나 검증용 행과 프롬프트가 같습니다. 다른 행을 검증용으로 하거나 데이터를 고치세요."
  can_resume: "스트림을 더 읽을 수 없습니다. {reason} 지금까지의 스텝은 저장되었으니 해결한 뒤 재개하세요."
  no_review: "{name}은(는) 스트림이나 저장된 토큰으로 학습했지만 검토에는 파일의 행이 필요합니다. streaming과 tokenized_path 없이 데이터 일부로 학습한 실행을 검토하세요."
  scores_sample: "{name}은(는) 스트리밍되므로 처음 {count}개 행 중 학습 행만 평가합니다."

tokenized:
  will_save: "실행 시 토큰을 {path}에 저장합니다."
  saved: "토큰을 {path}에 저장했습니다. 같은 tokenized_path를 쓰는 이후 실행은 이를 불러옵니다."
  loaded: "토큰은 데이터셋 파일이 아니라 {path}에서 불러옵니다."
  of_llamafactory: "{path}은(는) 설정을 기록하지 않는 LLaMA-Factory가 작성했습니다. dataset, max_samples, mix_strategy, default_system, train_on_prompt, mask_history와 관계없이 토큰, 레이블, 검증 행을 그대로 사용합니다."
  data_changed: "{name}은(는) 토큰 저장 후 변경되었지만 저장된 토큰으로 학습합니다. 현재 내용으로 학습하려면 {path}을(를) 삭제하거나 다른 폴더를 지정하세요."
  not_streamed: "streaming은 저장된 토큰에는 효과가 없습니다. 필요할 때 디스크에서 읽고 전체를 섞습니다."
  not_while_streaming: "{path}에 아직 토큰이 없고 스트림은 저장할 수 없습니다. streaming을 끄거나 {key}를 비우세요."
  holds_run: "output_dir이 토큰 전용인 {path} 안에 있습니다. {key}에 별도의 폴더를 지정하세요."
  other_content: "{path}의 내용은 저장된 토큰이 아닙니다. {key}에 새 폴더나 빈 폴더, 또는 Tuneboard나 LLaMA-Factory가 작성한 폴더를 지정하세요."
  damaged: "{path}의 토큰이 손상되었거나 불완전합니다. 폴더를 다시 복사하거나 {key}에 새 폴더를 지정해 다시 만드세요."
  unwritable: "토큰을 {path}에 저장할 수 없습니다: {reason}. tokenized_path에 쓸 수 있는 폴더를 지정하세요."
  other_tokenizer: "{path}의 토큰은 {model}용이며 {part}이(가) 이 실행과 다릅니다. {key}에 새 폴더를 지정해 다시 만드세요."
  part_tokenizer: "토크나이저"
  part_template: "채팅 템플릿"
  part_end: "시작 또는 종료 토큰"
  part_processor: "미디어 처리 방식"
  other_settings: "{path}의 토큰은 {key}: {old}(으)로 만들었는데 이 실행은 {new}입니다. 되돌리거나 tokenized_path에 새 폴더를 지정해 다시 만드세요."
  other_stage: "{path}의 토큰은 {key}: {stages}용입니다. 이를 선택하거나 tokenized_path에 새 폴더를 지정해 다시 만드세요."
  no_validation: "{path}에는 검증 행이 없고 {key}를 따로 읽지도 않습니다. {key}를 비우거나 tokenized_path에 새 폴더를 지정하세요."
  has_media: "{path}의 {row}행에는 이미지, 동영상 또는 오디오가 있어 LLaMA-Factory의 토큰으로는 학습할 수 없습니다. tokenized_path에 새 폴더를 지정해 다시 만드세요."
  too_long: "{path}의 {row}행은 토큰이 {length}개인데 한도는 {cutoff}입니다. {key}를 토큰을 만들 때의 값으로 지정하세요."
  not_of_this_model: "{path}의 토큰은 {model}의 토크나이저와 템플릿으로 만든 것이 아닙니다: {sign}. {key}에 새 폴더를 지정해 다시 만드세요."
  sign_ids: "어휘에 없는 토큰이 있습니다"
  sign_control: "대부분의 행에 제어 토큰 {tokens}이(가) 없습니다"
  sign_text: "같은 텍스트가 다른 토큰으로 나뉩니다"
  nothing_trained: "레이블이 있는 토큰이 없습니다."
  other_prompts: "{name}: 처음 {rows}개 행 중 {count}개에서 답변 앞의 토큰이 채팅과 serve가 보내는 것과 같은지 확인할 수 없습니다. 그대로 학습합니다. 모델 고유 형식으로 학습하려면 tokenized_path에 새 폴더를 지정하세요."

preflight:
  duplicates: "학습 행 {count}개가 다른 행과 중복되어 여러 번 반영됩니다. 예를 들어 {file}의 {row}행은 {first_file}의 {first_row}행과 같습니다. 의도한 것이 아니면 제거하세요."
  much_truncation: "{rows}개 행 중 {count}개가 {cutoff}토큰보다 길어 잘리거나 제외됩니다. {needed}토큰이면 행의 95%가 들어갑니다. 모델이 지원하면 cutoff_len을 높이고, 아니면 행을 짧게 줄이세요."
  few_steps: "이 실행은 {steps} 스텝뿐이라 충분히 학습하기 어렵습니다. 행을 추가하거나, num_train_epochs 또는 max_steps를 높이거나, 스텝 크기를 줄이세요."
  memory_remedy: "이 실행에 필요한 메모리는 약 {needed}인데 디바이스에는 {available}뿐입니다. 다음과 같이 바꾸면 실행할 수 있습니다: {changes}."
  memory_hopeless: "이 실행에 필요한 메모리는 약 {needed}인데 디바이스에는 {available}뿐입니다. 더 작은 모델이나 더 큰 디바이스를 선택하세요."
  memory_unknown: "이 모델에 필요한 메모리를 추정할 수 없습니다({reason}). 학습은 그대로 할 수 있습니다."
  dump_unwritable: "{path}에 쓸 수 없습니다: {reason}. --dump에 다른 경로를 지정하세요."
  dump_over_input: "{path} 파일은 검사 대상입니다. --dump에 다른 경로를 지정하세요."
  no_such_example: "{number}번 예제는 없습니다. 1부터 {count}까지에서 고르세요."
  crashed: "검사에 실패했습니다: {reason}. 자세한 내용은 {log}에 있습니다."
  ended: "검사 프로세스가 응답 없이 종료되었습니다. 자세한 내용은 {log}에 있습니다."

quote:
  title: "견적과 실제"
  promised: "견적"
  outcome: "실제"
  against: "{name}: {outcome}, 견적 {promised}"
  time: "시간"
  time_estimate: "시간(추정)"
  time_then: "변경 후 시간"
  memory: "최대 메모리"
  disk: "디스크"
  download: "다운로드"
  disk_and_download: "약 {disk}, 그리고 내려받을 가중치 {download}"
  about: "약 {amount}"
  range: "{low}~{high}"
  seconds: "{count}초"
  minutes: "{count}분"
  hours: "{count}시간"
  days: "{count}일"
  phase_starting: "시작"
  phase_training: "학습"
  phase_validating: "검증"
  phase_scoring: "채점"
  phase_saving: "저장"
  measuring: "이 컴퓨터의 속도를 측정하고 있습니다. 몇 초 걸립니다."
  busy: "장치를 쓰는 작업이 없을 때 속도를 측정합니다."
  disturbed: "속도를 측정하는 동안 다른 프로그램이 장치를 쓰고 있었으므로 다음 점검에서 다시 측정합니다."
  not_measured: "속도를 측정하지 못했습니다({reason}). 학습은 실행할 수 있습니다."
  one_process_measured: "프로세스 하나를 측정했습니다. 여러 프로세스의 시간은 이를 바탕으로 계산했습니다."
  longest_completions: "모든 생성문을 {tokens} 토큰으로 가정했습니다. 더 짧으면 시간도 줄어듭니다."
  second_models: "{keys}은(는) 여기서 그런 모델로 설정을 읽을 수 없어 메모리에 포함되지 않았습니다. 그 공간도 필요합니다."
  host_memory: "오프로드는 GPU 하나당 호스트의 메모리나 디스크를 약 {needed} 사용합니다."
  disk_too_small: "이 실행은 약 {needed}를 기록하지만 디스크 여유 공간은 {free}입니다. 공간을 확보하거나 save_total_limit로 보관할 체크포인트를 줄이세요."
  option_gpu: "여기에 없는 GPU의 견적을 냅니다. H100 같은 이름이나 24GB 같은 용량"
  unknown_gpu: "GPU “{name}”을(를) 알 수 없습니다. 24GB처럼 메모리 용량을 적거나 다음 이름 중 하나를 쓰세요: {known}."
  is_estimate: "제조사 사양에 따른 추정이며 실측값이 아닙니다."
  cards_help: "실행에 쓰는 GPU 수: {count}(프로세스당 하나)."
  other_gpus: "다른 GPU"
  compare: "GPU 비교"
  another_gpu: "다른 GPU(이름 또는 메모리)"
  needs_report: "점검이 데이터를 모두 읽으면 견적이 표시됩니다."
  gpu: "GPU"
  fits: "수용 여부"
  fits_yes: "예"
  fits_no: "아니요"
  fits_with: "수용 가능한 설정"
  price: "GPU 하나의 시간당 가격"
  cost: "비용"
  bad_price: "1.50 같은 숫자를 입력하세요."
  with_change: "변경 후"
  apply: "{changes} 사용"
  applied: "양식을 {changes}(으)로 바꿨습니다. {effect}"
  same_learning: "학습되는 내용은 바뀌지 않습니다."
  changes_learning: "학습되는 내용이 바뀝니다."
  second_model: "메모리에는 {key}의 가중치 {needed}이(가) 포함되며, 이 가중치는 샤딩되지 않습니다."

report:
  reading: "읽기 및 토큰화 중"
  rows_unit: " 행"
  rows_read: "읽은 행"
  rows_kept: "유지"
  rows_dropped: "제외"
  rows_truncated: "잘림"
  held_out_rows: "홀드아웃"
  tokens: "에포크당 토큰"
  trained_tokens: "그중 학습 대상"
  total_steps: "스텝"
  memory: "최대 메모리"
  memory_of: "{available} 중 약 {needed}"
  lengths: "행 길이(토큰)"
  cutoff: "최대 길이 {cutoff}"
  example: "예제 {number}/{count}: {file}의 {row}행, {tokens}토큰, 학습 대상 {trained}개"
  example_held_out: "홀드아웃"
  marked_by_brackets: "학습 대상 토큰은 [[ ]] 안에 있습니다."
  marked_by_colour: "학습 대상 토큰은 강조 표시됩니다."
  columns: "{name}의 열"
  column_trained: "학습"
  column_context: "컨텍스트"
  column_unused: "미사용"
  omitted: "… {count}토큰 생략 …"
  problems: "문제가 있는 행 {total}개 중 {shown}개"
  problem: "{file}, {row}행, {action}: {reason}"
  problem_on_line: "{file}, {row}행(파일의 {line}번째 줄), {action}: {reason}"
  on_line: "{reason} 파일의 {line}번째 줄: “{excerpt}”."
  starts: "{reason} 시작 부분: “{excerpt}”."
  warning: "경고: {text}"
  row: "행"
  dropped: "제외됨"
  truncated: "잘림"
  repaired: "보정됨"
  difference: "차이"
  interval: "95% 신뢰구간"
  verdict: "판정"
  other: "비교 대상"
  field: "{name} 필드"
  bleu: "BLEU ({tokenizer})"
  points: "{value} pt"
  range: "{low} ~ {high}"
  title: "{dataset} {rows}개 행의 점수"
  forgetting: "망각 확인: {dataset} {rows}개 행"
  sample: "이 중 {count}개 행의 답변을 생성했습니다."
  models: "{tuned} 대 {base}"
  confusion: "{side}: 행은 정답 레이블, 열은 답변"
  no_label: "(해당 없음)"
  shares: "검증 답변 정답률"
  overlaps: "검증 답변 중첩도"
  better: "개선"
  worse: "악화"
  unclear: "행이 적어 판단 불가"
  same: "차이 없음"
  rejected: "비선호 답변의 경우:"
  training_title: "{dataset}의 학습 행 {rows}개에 대한 점수"
  training_rows: "학습에 쓴 행입니다. 점수는 새 행에서의 성능이 아니라 얼마나 외웠는지를 보여 줍니다."
  no_scores: "{dataset}에 대한 점수 없음"
  none_unseen: "{count}개 행 모두 학습에 쓰여 채점할 새 행이 없습니다. 다른 행으로 평가하거나 training_rows를 지정하세요."
  left_out: "그 밖의 {count}개 행은 학습에 쓰여 제외했습니다."
  unseen: "이 행들은 모두 학습에 쓰이지 않았습니다."
  unverified: "{names}이(가) 무엇으로 학습되었는지 확인할 수 없어, 채점하는 행이 학습되지 않은 것인지 알 수 없습니다."
  unchecked: "이 점수는 학습한 행을 충분히 확인하지 않고 저장되었습니다. 새 행만 채점하려면 다시 평가하세요."
  counts_trained: "이 점수에는 학습한 행 {count}개가 포함되어 있습니다. 새 행만 채점하려면 다시 평가하세요."
  cut_off: "답변 {answers}개 중 {count}개는 max_new_tokens나 모델 컨텍스트에 들어가지 않았습니다. 정답도 오답도 아닌 것으로 따로 셉니다."
  no_clear_difference: "뚜렷한 차이 없음"
  on_training_rows: "학습한 행"
  on_unchecked_rows: "행 미확인"

endpoint:
  bad_address: "엔드포인트는 http://127.0.0.1:8000/v1 같은 기본 URL이며, 모델이 여러 개이면 뒤에 #MODEL을 붙입니다. 로그인 정보나 쿼리는 넣을 수 없습니다. 키는 환경 변수에서 읽습니다."
  choose_model: "{url}에 모델이 {count}개 있습니다({names}). {url}#MODEL 형식으로 하나를 지정하세요."
  needs_key: "{url}에서 키를 거부했거나 키가 필요합니다. 환경 변수 {variable}에 넣으세요."
  unreachable: "{url}에 연결할 수 없습니다: {reason}. 주소와 서버 실행 여부를 확인하세요."
  refused: "{url}에서 상태 {status}(으)로 응답했습니다: {reason}"
  not_openai: "{url}의 응답이 OpenAI 방식 API와 다릅니다. 기본 URL은 보통 /v1로 끝납니다."
  not_named: "실행 폴더가 행과 키를 {url}(으)로 보내려 하지만, 이 작업 공간에서 지정한 적이 없는 주소입니다. 신뢰한다면 judge_model, teacher_model 또는 endpoint 값으로 직접 지정하세요."

headline:
  compared: "{verdict}: {rows}개 행에서 {metric}이(가) {base}에서 {tuned}(으)로 바뀌었습니다({difference}, 95% 구간 {interval})."
  deployed: "{verdict}: {rows}개 행에서 {metric}은(는) 서버에서 {tuned}, 여기에서 {base}입니다({difference}, 95% 구간 {interval})."
  with_interval: "{rows}개 행에서 {metric}은(는) {tuned}입니다(95% 구간 {interval})."
  alone: "{metric}은(는) {tuned}입니다."
  open: "자유 형식 답변이므로 단어 일치는 품질의 참고 지표일 뿐입니다. 심사 모델로 비교할 수 있습니다."
  chooses_better: "채팅이나 서버에서처럼 자유롭게 쓸 때는 {share}의 행에서만 기대한 답변과 정확히 일치합니다."

classes:
  label: "클래스"
  support: "행 수"
  precision: "정밀도"
  recall: "재현율"
  f1: "F1"
  base_f1: "F1({model})"
  more: "나머지 {count}개 클래스는 이와 같거나 더 좋습니다."

judge:
  rows_leave: "평가할 행이 이 컴퓨터 밖으로 나갑니다. 프롬프트, 기대 답변, 두 모델의 답변이 {host}의 심사 모델로 전송됩니다."
  needs_base: "심사는 두 모델을 비교하지만 이 평가에는 하나뿐입니다. against로 다른 모델을 지정하세요."
  counts: "심사 모델 {name}은(는) 튜닝 답변을 {wins}번, 다른 답변을 {losses}번 선호했습니다. 무승부: {ties}(그중 {flipped}번은 순서에 따라 판정이 바뀜). 판정 없음: {unjudged}."
  no_verdicts: "심사 모델 {name}이(가) 어떤 행에도 판정을 내리지 않아 다른 점수만 기록했습니다. 다른 심사 모델을 선택하세요. 첫 응답: {reply}"
  too_long: "질문과 답변이 심사 모델의 컨텍스트({context}토큰)에 들어가지 않습니다."

deployed:
  rows_leave: "평가할 행이 이 컴퓨터 밖으로 나갑니다. 프롬프트가 {host}의 서버로 전송됩니다."
  local: "실행"
  server: "배포됨"
  same: "배포된 모델이 실행과 같게 답합니다. {rows}개 답변 중 {same_answers}개가 같습니다."
  near_ties: "배포된 모델이 실행과 비슷하게 답합니다. {rows}개 답변 중 {same_answers}개가 같고, {near_ties}개는 두 토큰의 확률이 거의 같은 지점에서 갈라집니다. 반올림 오차 때문일 수도, 가중치가 조금 달라서일 수도 있습니다. 영향이 있는지는 점수로 확인하세요."
  other_answers: "배포된 모델이 실행과 같게 답하지 않습니다. {rows}개 답변 중 {same_answers}개만 같고 {refused}개 행은 거부했습니다. 이 실행의 내보내기와 채팅 템플릿을 쓰는지 확인하세요. 양자화도 답변, 특히 긴 답변을 바꿉니다. 나빠졌는지는 점수로 알 수 있습니다."
  other_prompts: "배포된 모델의 프롬프트가 실행 때와 다릅니다. {prompts_compared}개 중 {other_prompts}개의 길이가 다릅니다(예: {expected_tokens}토큰 대신 {served_tokens}토큰). 채팅 템플릿, 시스템 프롬프트 또는 토크나이저가 다릅니다. 내보내기에 포함된 템플릿으로 서비스하세요."
  not_compared: "개별 답변은 실행의 답변과 비교하지 않았습니다. 비교하려면 양쪽 모두 그리디 답변이 필요합니다."
  video: "OpenAI API는 동영상을 받지 않으므로 이 행들은 엔드포인트로 보낼 수 없습니다. 동영상이 없는 행을 선택하세요."
  runs_here: "이 실행에는 이 질문들에 대한 저장된 답변이 없어 모델이 이 컴퓨터의 {device}에서 답합니다. 비어 있는 GPU를 쓰려면 devices에 지정하세요. 서버만 평가하려면 against를 none으로 설정하세요."

benchmarks:
  title: "벤치마크: {dataset}의 예제 {rows}개"
  whole: "lm-evaluation-harness로 채팅 템플릿 없이 실행했습니다."
  limited: "lm-evaluation-harness로 각 작업의 처음 {count}개 예제를 채팅 템플릿 없이 실행했습니다. 공개된 점수와 비교하지 마세요."
  needs_extra: "벤치마크에는 lm-evaluation-harness가 필요합니다. 설치 명령: {command}"
  unknown: "{name}은(는) lm-evaluation-harness 작업도 작업 파일도 아닙니다. lm-eval ls tasks 명령으로 이름을 볼 수 있습니다."
  unusable: "벤치마크 {name}을(를) 불러올 수 없습니다: {reason}. 작업 파일과 데이터 접근 여부를 확인하세요."
  runs_code: "벤치마크 {name}은(는) 모델이 쓴 코드를 실행하지만 Tuneboard는 그렇게 하지 않습니다. 샌드박스에서 내보낸 모델로 실행하세요."

require:
  malformed: "{text}은(는) 조건이 아닙니다. 셸은 >를 리디렉션으로 해석하므로 'accuracy>=0.9'처럼 따옴표로 감싸세요."
  unknown: "{metric}(이)라는 점수는 없습니다. 점수 목록: {names}."
  share: "{metric}의 범위는 0~1입니다. 0.9 또는 90%로 쓰세요."
  missing: "{metric}이(가) 요구되었지만 이 행들에서는 측정되지 않았습니다. 측정된 점수: {names}."
  not_met: "요구 조건에 미달했습니다: {shortfalls}."

evaluation:
  nothing_chosen: "평가할 대상이 없습니다. 실행, 체크포인트 또는 모델을 지정하세요."
  not_trained: "{name}은(는) 학습 실행이 아니어서 모델이 없습니다. 모델을 학습한 실행을 선택하세요."
  no_rows: "{name}에 홀드아웃 행이 없습니다. eval_dataset으로 채점할 행을 선택하세요."
  weights_are_given: "{name}에는 자체 가중치가 있어 {key} 설정과 함께 지정할 수 없습니다. 둘 중 하나를 빼세요."
  holds_a_model: "output_dir {path}에 학습 실행이나 모델이 있으며, 평가는 이를 덮어쓰지 않습니다. 다른 폴더를 선택하거나 생략하세요."
  no_plan: "{path} 파일이 없거나 손상되었습니다. 평가를 다시 시작하세요."
  without_effect: "다음 설정은 평가에 효과가 없습니다: {keys}."
  other_tokens: "두 모델({base}, {tuned})이 {dataset}의 답변을 서로 다르게 토큰화하므로 손실, 퍼플렉시티, 토큰 정확도는 비교할 수 없어 두 번째 모델만 표시합니다. 각 모델은 자체 토크나이저와 템플릿으로 답변합니다."
  row_unusable: "{file}의 {row}행에서는 {name} 모델을 비교할 수 없습니다: {reason}. 그 행을 제거하거나 다른 모델과 비교하세요."
  plug_in_failed: "{name} 지표는 계산에 실패해 제외했습니다: {reason}"
  plug_in_name: "{name} 지표는 이름이 이미 사용 중이라 제외했습니다. 엔트리 포인트 이름을 바꾸세요."
  out_of_memory: "디바이스 메모리가 부족합니다. cutoff_len 또는 max_new_tokens를 낮추거나 더 큰 디바이스를 선택하세요."
  no_predictions: "이 실행에는 다운로드할 답변이 없습니다."
  top_p_range: "0 초과 1 이하의 숫자"
  no_training_rows: "{name}이(가) {dataset}의 행으로 학습되었다는 기록이 없습니다. training_rows를 빼거나 학습 데이터를 지정하세요."
  no_labels: "{dataset}의 답변은 2~2,000개의 레이블 집합이 아닙니다. task를 빼거나 다른 종류를 지정하세요."
  no_answers: "{key}에는 답변을 쓰는 모델이 필요하지만 {stage} 단계에서는 답변을 쓰지 않습니다. 빼 주세요."

evaluate:
  dataset: "채점할 행"
  dataset_help: "비우면 실행의 홀드아웃 행입니다."
  against: "비교 대상"
  against_help: "베이스, 다른 실행 또는 직접 입력한 모델입니다."
  own_base: "베이스 모델"
  nothing: "없음"
  more: "더 보기"
  forgetting: "망각 확인용 데이터셋"
  forgetting_help: "학습 데이터와 성격이 다른 행을 같은 방식으로 채점합니다."
  temperature: "온도"
  temperature_help: "비우면 그리디 디코딩입니다."
  predictions_help: "행에서 뽑을 표본 수입니다. 비우면 실행 자체의 행은 실행 설정을 따르고, 그 밖의 행은 전부 씁니다."
  as_in_run: "비우면 실행 설정을 따릅니다."
  start: "평가"
  empty_title: "아직 채점 결과가 없습니다"
  empty: "실행이나 모델을 고르고 평가를 누르세요. 각 평가가 여기에 나열됩니다."
  training_rows: "학습한 행"
  title: "모델 채점"
  earlier: "지금까지의 점수"
  kind_rows: "내 데이터로"
  kind_benchmarks: "잊지 않았나?"
  kind_endpoint: "배포된 모델"
  judge: "자유 답변 심사 모델"
  rubric: "채점 기준"
  task: "과제"
  benchmarks: "벤치마크"
  benchmark_limit: "과제별 예시 수"
  endpoint: "기본 URL"

run_option:
  top_k: {label: "Top-k", help: "온도를 지정하면 상위 이 개수의 토큰에서만 샘플링합니다. 0은 제한 없음입니다."}
  repetition_penalty: {label: "반복 페널티", help: "1보다 크면 프롬프트나 답변에 이미 나온 토큰의 확률이 낮아집니다."}
  num_expand: {label: "새 블록 수", help: "같은 간격으로 추가할 블록의 수입니다. 모델의 레이어 수를 나누어떨어지게 해야 합니다."}
  output_dir: {label: "출력 폴더", help: "새 폴더 또는 빈 폴더입니다."}
  listing: "옵션([--key value | key=value]... 형식):\n{options}"
  run_first: "RUN은 옵션보다 앞에 와야 합니다"
  default_system: {label: "시스템 프롬프트", help: "비우면 실행의 시스템 프롬프트를 씁니다."}
  temperature: {label: "온도", help: "0이면 채점할 때처럼 항상 확률이 가장 높은 토큰을 고릅니다."}
  top_p: {label: "Top-p", help: "누적 확률이 이 값에 이르는 상위 토큰에서만 샘플링합니다."}
  max_new_tokens: {label: "최대 답변 길이", help: "토큰 단위입니다."}
  seed: {label: "시드", help: "샘플링한 답변을 재현할 수 있게 합니다."}
  compare: {label: "베이스·튜닝 나란히 보기", help: "실행의 시작 모델이 낸 답변도 표시합니다."}
  devices: {label: "디바이스", help: "GPU 번호 또는 cpu입니다. 비우면 실행 설정을 따릅니다."}
  host: {help: "수신할 주소입니다. 루프백이 아니면 TUNEBOARD_API_KEY에 키가 있어야 합니다."}
  port: {help: "포트입니다. 생략하면 8000, 0이면 비어 있는 임의의 포트입니다."}
  max_batch_size: {help: "함께 생성하는 답변 수. 기본값은 64입니다."}
  max_requests: {help: "진행 중이거나 대기 중인 답변이 이 수에 이르면 429를 반환합니다. 기본값은 128입니다."}
  export_dir: {label: "이름", help: "저장할 폴더입니다. 새 폴더이거나 비어 있어야 합니다."}
  export_format: {label: "형식", help: "merged는 모델 전체, adapter는 LoRA 가중치만, gguf는 llama.cpp와 Ollama용 단일 파일입니다."}
  infer_dtype: {label: "정밀도", help: "auto, bfloat16, float16 또는 float32. auto는 학습을 유지하는 형식을 고릅니다."}
  export_size: {label: "최대 파일 크기", help: "GB 단위입니다. 더 큰 모델은 나눠 저장합니다."}
  gguf_type: {label: "GGUF 타입", help: "auto는 f16이며, f32로만 학습이 유지되면 f32입니다. q6_k, q5_k_m, q4_k_m, q4_0에는 PATH에 llama-quantize가 필요합니다."}
  export_hub_model_id: {label: "저장소", help: "업로드할 Hugging Face의 owner/name이며 로그인 정보나 HF_TOKEN을 사용합니다. 새 저장소는 비공개입니다. 시스템 프롬프트, 데이터셋 이름, 설정, 점수가 포함됩니다."}
  export_allow_public: {label: "공개 저장소 허용", help: "저장소가 이미 있고 누구나 볼 수 있어도 업로드합니다."}

trained:
  not_training: "{name}은(는) 학습 실행이 아니어서 모델이 없습니다. 모델을 학습한 실행을 선택하세요."
  none_chosen: "선택한 실행이 없습니다. 먼저 모델을 학습하거나 실행을 선택하세요."

child:
  died: "모델 프로세스가 예기치 않게 종료되었습니다(상태 {code}). 누군가 종료한 것이 아니라면 메모리 부족일 가능성이 큽니다. 출력은 {log}에 있습니다."
  crashed: "모델 프로세스가 실패했습니다: {reason}. 자세한 내용은 llamaboard_cache/의 chat.log 또는 export.log에 있습니다."
  disk_full: "디스크가 가득 찼습니다. 공간을 확보한 뒤 다시 시도하세요."

chat:
  message: "메시지"
  placeholder: "메시지를 입력하고 Enter를 누르세요"
  send: "보내기"
  stop: "중지"
  clear: "새 채팅"
  unload: "언로드"
  sampling: "샘플링과 디바이스"
  empty_title: "튜닝 모델에 질문해 보세요"
  empty: "프롬프트는 학습 때와 똑같이 구성됩니다. 첫 메시지를 보내면 모델을 로드합니다."
  not_loaded: "로드된 모델이 없습니다."
  loading: "{name} 로드 중…"
  loaded: "{name} 모델이 {device}에 로드되었습니다."
  own_system: "실행의 시스템 프롬프트: {text}"
  ending:
    length: "최대 답변 길이에서 잘림"
    stopped: "중지됨"
  busy: "모델이 아직 답변 중입니다(다른 창일 수도 있습니다). 기다리거나 '중지'를 누르세요."
  gave_way: "{name} 실행이 디바이스를 쓸 수 있도록 모델을 언로드했습니다."
  was_idle: "{minutes}분 동안 사용하지 않아 모델을 언로드했습니다. 다음 메시지를 보내면 다시 로드합니다."
  template_refused: "채팅 템플릿이 이 대화를 거부합니다: {reason}. 메시지나 시스템 프롬프트를 바꾸세요."
  too_long: "이 대화는 {length}토큰인데 모델은 최대 {context}토큰을 읽습니다. 대화를 줄이거나 새로 시작하세요."
  out_of_memory: "디바이스 메모리가 부족합니다. 대화를 줄이거나, 베이스와의 비교를 끄거나, 다른 디바이스를 선택하세요."
  terminal_ready: "{name} 모델과 채팅합니다. 새 채팅은 clear, 종료는 exit를 입력하세요. Ctrl-C는 답변을 중지합니다."
  terminal_prompt: "나: "
  attach: "첨부"
  attached: "다음 메시지에 첨부: {names}"
  terminal_media: "다음 메시지에 파일을 첨부하려면 /image PATH, /video PATH 또는 /audio PATH를 입력하세요."

predict:
  option_dataset: "답할 행. 학습에서 읽을 수 있는 것은 모두 됩니다."
  option_output: "쓸 파일: .csv, .tsv, .xlsx, .jsonl, .json, .parquet. 생략하면 predictions/에 새로 만듭니다."
  option_overwrite_output: "그 파일이 있으면 바꿉니다."
  option_labels: "고를 레이블(쉼표로 구분하거나 파일). auto는 분류기 자체의 레이블, none은 자유 답변입니다."
  option_json_schema: "모든 답변이 따라야 할 JSON 스키마 또는 그 파일."
  option_temperature: "기본값 0은 채점 때처럼 항상 가장 그럴듯한 토큰을 고릅니다."
  option_top_p: "누적 확률이 이 값에 이르는 토큰 중에서만 뽑습니다."
  no_dataset: "답할 행을 --dataset FILE로 지정하세요."
  bad_output: "출력 {path}은(는) 이름이 다음 중 하나로 끝나는 파일이어야 합니다: {suffixes}."
  output_is_input: "{path}은(는) 답할 대상 파일입니다. 다른 출력을 고르세요."
  output_exists: "{path}이(가) 이미 있습니다. 다른 출력을 고르거나 --overwrite_output을 붙여 바꾸세요."
  output_in_use: "예측 {name}이(가) 다른 설정으로 {path}에 쓰는 중입니다. 기다리거나 중지하거나 다른 출력을 고르세요."
  few_labels: "labels에는 서로 다른 레이블이 둘 이상 필요합니다."
  unreadable_labels: "labels에는 auto, none, 쉼표로 구분한 둘 이상의 레이블, 또는 한 줄에 하나씩 적은 UTF-8 파일을 지정합니다. {path}을(를) 읽을 수 없습니다: {reason}"
  unreadable_json_schema: "json_schema에는 스키마 또는 그것을 담은 UTF-8 파일을 지정합니다. {path}을(를) 읽을 수 없습니다: {reason}"
  bad_schema: "json_schema는 JSON 객체여야 합니다: {reason}"
  repeated_column: "DataFrame에 {column} 열이 여러 개 있습니다. 이름을 바꾸세요."
  empty_dataframe: "DataFrame에 행이나 열이 없습니다."
  without_effect: "다음 설정은 이 예측에 영향을 주지 않습니다: {keys}."
  columns: "{file}의 다음 열로 모델에 묻습니다: {mapping}."
  columns_lacking: "이 실행은 {columns}도 써서 학습했지만 {file}에는 없습니다. 다른 이름으로 있다면 columns로 지정하세요."
  columns_differ: "이 실행은 {mapping}(으)로 질문받았지만 {file}에는 {lacking}이(가) 없습니다. 열: {columns}. 빠진 열을 추가하거나 columns로 쓸 열을 지정하세요."
  no_header: "{file}의 첫 줄 {name}은(는) 열 이름이 아니라 데이터처럼 보입니다. 머리글 줄을 추가하거나 columns로 열을 지정하세요."
  no_questions: "답할 수 있는 행이 없습니다. {file}의 첫 행: {reason}"
  row_as_written: "{reason} 행의 내용: {text}"
  too_long: "프롬프트가 {length}토큰인데 모델은 최대 {context}토큰까지 읽습니다."
  cut_off: "답변이 max_new_tokens 또는 모델의 문맥 길이 때문에 {tokens}토큰에서 잘렸습니다."
  malformed_call: "모델이 읽을 수 없는 도구 호출을 썼습니다."
  too_many_rows: "통합 문서에는 최대 {limit}행까지 들어갑니다. .csv나 .parquet 파일로 쓰세요."
  cell_too_long: "{row}행에 통합 문서의 한도 {limit}자를 넘는 셀이 있습니다. .csv나 .jsonl 파일로 쓰세요."
  column_taken: "입력에 이미 {column} 열이 있어 새 열은 {used}입니다."
  goes_on: "{rows}행 중 {done}행은 이미 답했으므로 그대로 씁니다."
  starts_over: "이전 답변 이후 행, 가중치 또는 설정이 바뀌어 모든 행에 다시 답합니다."
  input_changed: "사용 중에 행이나 가중치가 바뀌어 아무것도 쓰지 않았습니다. 예측을 다시 시작하세요."
  out_of_memory: "장치 메모리가 부족합니다. per_device_eval_batch_size를 낮추거나 다른 장치를 골라 다시 시작하세요. 지금까지의 답변은 유지됩니다."
  time_left: "{left} 남음"
  done: "{rows}행을 {path}에 썼습니다."
  done_with_errors: "{rows}행을 {path}에 썼습니다. 그중 {errors}행은 온전한 답이 없으며 이유는 {column} 열에 있습니다."
  unfinished: "예측이 {rows}행 중 {done}행에서 끝났습니다. 같은 방식으로 다시 시작하면 이어서 진행합니다."
  labels: "각 행에 {count}개 레이블 중 가장 그럴듯한 것을 붙입니다: {labels}. labels를 none으로 하면 모델이 직접 답을 씁니다."
  options: "각 행에 그 행의 선택지 중 가장 그럴듯한 것을 붙입니다. labels를 none으로 하면 모델이 직접 답을 씁니다."
  no_options: "이 행에는 A., B.로 시작하는 줄 같은 선택지가 없습니다."
  column_renamed: "{column} 열을 학습 데이터의 {trained}(으)로 씁니다."
  column_filled: "{file}에 {column} 열이 없어 모든 학습 행에 공통된 값을 각 행에 씁니다: {text}"
  option_top_k: "온도를 지정하면 상위 이 개수의 토큰에서만 샘플링합니다. 0은 제한 없음입니다."
  option_repetition_penalty: "1보다 크면 프롬프트나 답변에 이미 나온 토큰의 확률이 낮아집니다."

api:
  ready: "{url}에서 {name} 서빙 중 (Ctrl-C로 종료)"
  needs_key: "{host}에서 서빙하면 누구나 모델을 쓸 수 있습니다. 먼저 {variable}에 비밀 키를 설정하거나 --host를 빼세요."
  cannot_listen: "서버가 {host}의 {port} 포트에서 수신할 수 없습니다. 다른 --port 또는 --host를 선택하세요."
  bad_key: "API 키가 없거나 틀렸습니다. Authorization: Bearer KEY 형식으로 보내세요."
  foreign_host: "API 키가 없으면 서버는 localhost와 루프백 주소로만 응답합니다."
  not_json: "본문은 올바른 텍스트로 된 JSON 객체여야 합니다."
  too_large: "본문이 {limit} MiB를 넘습니다. 크기를 줄여 보내세요."
  unsupported: "{key} 항목은 지원되지 않으니 빼세요. 지원되는 항목: {known}."
  unknown_model: "여기에 {name} 모델은 없습니다. {served} 모델을 요청하세요."
  no_messages: "{key} 값은 메시지가 하나 이상인 리스트여야 합니다."
  bad_message: "{key}에는 역할({roles})과 텍스트 내용이 있어야 합니다. user에는 image_url, input_audio과 video_url을, assistant에는 tool_calls를 넣을 수도 있습니다."
  bad_stop: "{key}에는 1~{length}자의 텍스트를 최대 {count}개 지정할 수 있습니다."
  bad_media: "{key}에 base64 data URL이 아닌 이미지, 동영상 또는 오디오가 있습니다. 경로와 웹 주소는 읽지 않습니다."
  not_sent_as_json: "본문을 Content-Type: application/json으로 보내세요."
  missing: "{key}이(가) 필요합니다."
  invalid: "{key}을(를) 사용할 수 없습니다: {reason}."
  bad_prompt: "{key}은(는) 텍스트, 토큰 ID 목록 또는 그 목록이어야 합니다."
  bad_call: "{key}에는 이름이 있는 function과 JSON 객체인 arguments가 있어야 합니다."
  bad_tool_choice: "{key}은(는) none, auto, required이거나 tools에 있는 함수를 지정해야 합니다."
  no_call_format: "이 모델의 채팅 템플릿은 읽어 낼 수 없는 형식으로 도구 호출을 씁니다. {key}을(를) 빼세요."
  call_failed: "모델이 {key}에 맞는 호출을 쓰지 않았습니다. 출력: {text}"
  unknown_route: "{method} {path} 경로는 없습니다. 경로는 /v1/models, /v1/chat/completions, /v1/completions입니다."
  wrong_method: "{path}은(는) {method}을(를) 받지 않습니다."
  overloaded: "서버는 동시에 {limit}개까지만 답할 수 있습니다. 잠시 후 다시 시도하세요."
  too_many_choices: "이 요청은 서버의 동시 답변 한도 {limit}개를 넘습니다. {key}을(를) 낮추거나 프롬프트를 줄이세요."
  out_of_memory: "장치 메모리가 부족합니다. 잠시 후 또는 더 짧은 대화로 다시 시도하세요."
  crashed: "서버가 답하지 못했습니다: {reason}. 자세한 내용은 서버 출력에 있습니다."

export:
  start: "내보내기"
  abort: "강제 종료"
  hub: "Hugging Face에 업로드"
  name_help: "exports/ 아래의 새 폴더입니다. 비우면 실행 이름으로 만듭니다."
  format_help: "병합은 모델 전체입니다. 어댑터는 베이스 모델이 필요합니다. GGUF는 llama.cpp와 Ollama용입니다."
  dtype_help: "auto는 학습을 유지하는 형식을 고릅니다."
  merged: "병합"
  adapter: "어댑터"
  gguf: "GGUF"
  empty_title: "내보낼 준비가 되었습니다"
  empty: "내보낸 모델은 새 프로세스에서 다시 불러와 학습된 모델과 비교한 뒤에 완료됩니다. 채팅 템플릿, 정지 토큰, 모델 카드, 그리고 Ollama에서 실행할 수 있으면 Modelfile이 함께 제공됩니다."
  file: "파일"
  size: "크기"
  phase:
    loading: "시작 중"
    writing: "모델 로드 및 파일 저장 중"
    verifying: "내보낸 모델을 새 프로세스에서 로드해 비교 중"
    quantizing: "llama.cpp로 양자화 후 다시 비교 중"
    uploading: "업로드 중"
  done: "{name} 모델을 {path}에 내보냈습니다"
  verified: "새 프로세스에서 {type} 타입으로 다시 로드했습니다. 채팅 템플릿과 종료 토큰이 학습 때와 같고, 확률이 가장 높은 다음 토큰이 {tokens}개 위치 중 {agreeing}개에서 학습된 모델과 일치합니다(평균 KL 발산 {divergence})."
  window: "llama.cpp는 이 계열의 슬라이딩 윈도를 지원하지 않아 파일의 컨텍스트는 윈도 하나 크기인 {window}토큰입니다."
  uploaded: "{url}에 업로드했습니다"
  aborted: "내보내기를 강제 종료했으며 남은 파일은 없습니다."
  upload_aborted: "업로드를 강제 종료했습니다. 내보낸 모델은 온전합니다."
  busy: "다른 내보내기가 진행 중입니다. 기다리거나 강제 종료하세요."
  no_dir: "폴더가 지정되지 않았습니다. --export_dir DIR을 추가하세요."
  exists: "{path} 경로가 이미 있으며 내보내기는 덮어쓰지 않습니다. 새 이름을 선택하세요."
  outside: "{path} 경로는 작업 공간 밖이라 대시보드에서 쓰지 않습니다. 명령줄을 사용하세요."
  cannot_create: "export_dir {path} 폴더를 만들 수 없습니다: {reason}. 다른 폴더를 선택하세요."
  no_adapter: "{name} 실행은 모든 가중치를 학습해 어댑터가 없습니다. export_format을 merged 또는 gguf로 설정하세요."
  no_quantizer: "gguf_type {type}에는 PATH에 llama.cpp의 {program} 프로그램이 있어야 합니다. llama.cpp를 설치하거나 f16 또는 q8_0을 선택하세요."
  quantizer_failed: "{program} 프로그램이 실패해 내보내지 않았습니다: {reason}"
  llama_refused: "{program}에서 파일을 읽을 수 없어 내보내지 않았습니다. llama.cpp를 업그레이드하세요. 메시지: {reason}"
  gguf_family: "{name} 모델은 {family} 계열인데 GGUF는 다음 계열만 지원합니다: {known}. export_format을 merged로 설정하세요."
  gguf_feature: "{name} 모델은 GGUF 파일로 표현할 수 없는 {feature} 기능을 씁니다. export_format을 merged로 설정하세요."
  gguf_tokenizer: "{name}의 토크나이저와 같은 텍스트 분할 방식을 llama.cpp에서 찾을 수 없습니다. export_format을 merged로 설정하세요."
  out_of_memory: "메모리가 부족해 내보내지 않았습니다. 모델 전체가 이 머신의 RAM에 들어가야 합니다."
  lacks_tensor: "저장된 모델에 {name} 텐서가 없어 내보내지 않았습니다. 실행은 그대로입니다."
  differs: "저장된 모델이 학습된 모델과 달라(평균 KL 발산 {divergence}, {type} 허용치 {limit}) 내보내지 않았습니다. 더 정밀한 타입이나 어댑터로 시도하세요."
  other_prompts: "저장된 토크나이저와 템플릿이 학습 때와 다른 프롬프트를 만들어 내보내지 않았습니다. default_system과 템플릿에 제어 토큰이 있는지 확인하거나 다른 export_format으로 시도하세요."
  other_stops: "저장된 모델이 학습된 모델과 같은 곳에서 멈추지 않아 내보내지 않았습니다. 실행은 그대로입니다."
  bad_repository: "export_hub_model_id에 {name} 값은 쓸 수 없습니다. owner/name 형식으로 쓰세요."
  no_token: "업로드하려면 쓰기 권한이 있는 Hugging Face 토큰이 필요합니다. hf auth login으로 로그인하거나 Tuneboard를 시작하기 전에 HF_TOKEN을 설정하세요."
  hub_unreachable: "{name} 저장소를 확인할 수 없습니다: {reason}. 토큰과 연결 상태를 확인하세요."
  repository_in_use: "{name} 저장소에 Tuneboard가 올리지 않은 모델이 이미 있습니다. 다른 export_hub_model_id를 선택하세요."
  upload_failed: "{name}에 업로드하지 못했습니다: {reason}. 내보낸 모델은 {path}에 온전히 있으며 hf upload로 올릴 수 있습니다."
  verified_rewards: "새 프로세스에서 {type} 타입으로 다시 로드했습니다. 채팅 템플릿이 학습 때와 같고, 텍스트 {tokens}개에 학습된 모델과 같은 보상을 줍니다(선호도의 평균 KL 발산 {divergence})."
  needs_quantized_base: "이 어댑터는 {bits}비트 베이스 모델에서 학습되었습니다. 베이스를 같은 방식으로 로드하지 않으면 답변이 실행 때와 다소 달라집니다."
  merged_into_quantized: "어댑터를 베이스 모델의 원래 가중치가 아니라 학습에 쓴 {bits}비트 값에 병합했습니다."
  needs_rope: "이 어댑터에는 실행의 RoPE 스케일링이 필요하지만 peft는 이를 적용하지 않습니다. 모델 카드의 안내대로 로드하거나 병합 모델로 내보내세요."
  no_modelfile: "Ollama가 peft 어댑터를 가져오지 못해 Modelfile이 없습니다. Ollama용으로는 export_format을 gguf로 설정하세요."
  training_kept: "{type}에서는 학습의 약 {percent}%가 유지됩니다. 내보낸 모델과 학습된 모델의 차이는 학습이 바꾼 양의 {share}입니다."
  training_lost: "{type}에서는 학습의 약 {percent}%만 유지됩니다. 내보낸 모델과 학습된 모델의 차이는 학습이 바꾼 양의 {share}입니다. 유지하려면 형식을 auto로 두세요."
  training_unmeasured: "비교할 시작 모델이 없어 {type}에서 학습이 얼마나 유지되는지 알 수 없습니다. 모두 유지하려면 형식을 auto로 두세요."
  widened: "{narrow}에서는 학습의 일부가 사라질 수 있어 {type}(으)로 저장했습니다."
  gguf_spaces: "llama.cpp는 {name}의 제어 토큰 옆 공백을 학습 때와 다르게 배치하므로 프롬프트가 달라집니다. export_format을 merged로 설정하세요."
  gguf_yarn_rounded: "llama.cpp는 transformers와 달리 이 계열의 RoPE 스케일링 경계 두 개를 반올림하므로 긴 프롬프트에 대한 답변이 학습 때와 다소 다를 수 있습니다."
  gguf_short_context: "파일의 컨텍스트는 {tokens}토큰입니다. 더 크게 잡으면 llama.cpp가 짧은 텍스트에도 긴 텍스트용 RoPE 스케일링을 적용합니다."
  gguf_text_only: "이 파일에는 언어 모델만 들어 있어 이미지와 오디오를 받지 못합니다. 유지하려면 export_format을 merged로 설정하세요."
  no_modelfile_template: "이 채팅 템플릿은 Ollama의 언어로 똑같이 표현할 수 없어 다른 프롬프트가 만들어지므로 Modelfile이 없습니다."
  no_modelfile_import: "Ollama의 safetensors 가져오기는 이 모델의 {feature}을(를) 유지하지 못하므로 Modelfile이 없습니다. Ollama용으로는 export_format을 gguf로 설정하세요."
  no_modelfile_own_template: "Ollama가 이 아키텍처에 자체 채팅 템플릿을 적용해 다른 프롬프트가 만들어지므로 Modelfile이 없습니다. 이 파일은 llama.cpp로 실행하세요."
  no_modelfile_family: "Ollama가 {family} 모델을 safetensors에서 올바르게 가져온다고 확인되지 않아 Modelfile이 없습니다. gguf로 내보내면 대부분의 아키텍처에서 Modelfile이 만들어집니다."
  repository_public: "저장소 {name}은(는) 공개 상태라 누구나 업로드를 읽을 수 있습니다. 비공개로 바꾸거나 다른 export_hub_model_id를 고르세요. 그곳에 공개하려면 export_allow_public을 켜세요."
  no_write_access: "이 토큰으로는 {name}에 쓸 수 없습니다. 쓰기 권한이 있는 토큰과 본인 계정 또는 조직의 저장소를 사용하세요."
  audience_private: "비공개 저장소 {name}에 업로드합니다. {owner}(조직이면 그 구성원)만 볼 수 있습니다."
  audience_public: "공개 저장소 {name}에 업로드합니다. 누구나 보고 다운로드할 수 있습니다."
  carries_card: "채팅 템플릿과 실행 이름, 점수, 설정, 데이터셋 이름({datasets})이 적힌 모델 카드가 포함됩니다. 데이터 행은 포함되지 않지만 모델이 학습한 텍스트를 되풀이할 수 있습니다."
  carries_system: "시스템 프롬프트 전체가 포함됩니다: {text}"
  carries_tokens: "추가한 토큰이 포함됩니다: {text}"
  carries_path: "이 컴퓨터에 있는 기본 모델의 경로가 포함됩니다: {path}"
  new_version: "{name} 모델의 새 버전이 됩니다. 이전 버전은 저장소 기록에 남습니다."
  title: "배포할 모델 내보내기"

card:
  origin: "Tuneboard로 {base} 모델을 파인튜닝했습니다. 베이스 모델과 데이터의 라이선스가 그대로 적용됩니다."
  use: "사용법"
  use_merged: "```python\nfrom transformers import pipeline\nchat = pipeline(\"text-generation\", \"{location}\")\nprint(chat([{{\"role\": \"user\", \"content\": \"Hello\"}}], do_sample=False)[0][\"generated_text\"][-1][\"content\"])\n```\n"
  use_adapter: "```python\nfrom peft import AutoPeftModelForCausalLM\nfrom transformers import AutoTokenizer, GenerationConfig\nmodel = AutoPeftModelForCausalLM.from_pretrained(\"{location}\")\nmodel.base_model.model.generation_config = GenerationConfig.from_pretrained(\"{location}\")\ntokenizer = AutoTokenizer.from_pretrained(\"{location}\")\n```\n"
  use_gguf: "```sh\nllama-server --model {file} --jinja --temp 0\n```\n"
  scored_before: "실행 자체의 가중치로 그리디 디코딩해 얻은 점수입니다."
  verification: "검증"
  settings: "학습 설정"
  setting: "설정"
  value: "값"
  use_text_classification: "```python\nfrom transformers import AutoModelForSequenceClassification, AutoTokenizer\nmodel = AutoModelForSequenceClassification.from_pretrained(\"{location}\")\ntokenizer = AutoTokenizer.from_pretrained(\"{location}\")\n```\n"
  use_image_text_to_text: "```python\nfrom transformers import AutoModelForImageTextToText, AutoProcessor\nmodel = AutoModelForImageTextToText.from_pretrained(\"{location}\")\nprocessor = AutoProcessor.from_pretrained(\"{location}\")\n```\n"
  use_audio_text_to_text: "```python\nfrom transformers import AutoModelForSeq2SeqLM, AutoProcessor\nmodel = AutoModelForSeq2SeqLM.from_pretrained(\"{location}\")\nprocessor = AutoProcessor.from_pretrained(\"{location}\")\n```\n"
  use_ollama: "```sh\nollama create my-model --file Modelfile\n```\n"
  prepare_images: "다른 도구는 이 모델을 학습할 때 쓴 픽셀 제한을 알지 못합니다. 학습된 모델과 같은 답을 얻으려면 이미지와 동영상을 아래 코드로 준비한 뒤 프로세서에 전달하세요."
  prepare_audio: "학습할 때 각 클립은 채널의 평균을 프로세서의 샘플링 레이트로 변환한 것이었습니다. 프로세서는 모델의 한도보다 긴 클립을 자르므로 먼저 나누세요."

method:
  bits: "quantization_bit 값이 {value}입니다. 4 또는 8이어야 하며, 양자화하지 않으려면 비워 두세요."
  excludes: "{key}, {other} 설정은 함께 쓸 수 없습니다. 하나를 끄세요."
  stacks_plain_lora: "일반 LoRA 어댑터만 하나로 합칠 수 있으므로 create_new_adapter는 {key} 설정과 함께 쓸 수 없습니다. 이전 실행을 병합 모델로 내보낸 뒤 그 모델로 학습하세요."
  cannot_stack: "{adapter} 어댑터는 일반 LoRA가 아니어서(DoRA, OFT 또는 변환되지 않은 PiSSA일 수 있음) 다른 어댑터와 쌓을 수 없습니다. 베이스 모델에 병합한 뒤 model_name_or_path로 쓰세요."
  oft_size: "oft_rank와 oft_block_size 중 정확히 하나만 0보다 커야 합니다. 다른 하나는 0으로 설정하세요."
  refused: "이 레이어에는 어댑터를 추가할 수 없습니다. {key} 또는 additional_target을 바꾸세요. peft 메시지: {reason}"
  not_on_experts: "{key} 설정은 MoE의 전문가에 쓸 수 없습니다. 끄거나 lora_target에 q_proj,k_proj,v_proj,o_proj 같은 다른 레이어를 지정하세요."
  frozen_target: "{key}에 지정한 {name} 모듈은 모델의 동결된 부분에 있습니다. 동결을 풀거나 다른 모듈을 지정하세요."
  frozen_vocabulary: "새 토큰을 쓰려면 {name} 모듈을 학습해야 하는데 동결되어 있습니다. freeze_language_model을 끄거나 토큰을 추가하지 마세요."
  quantized_target: "additional_target에 지정한 {name} 모듈은 양자화되어 통째로 학습할 수 없습니다. lora_target에 지정하거나 quantization_bit를 비워 두세요."
  quantized_already: "{name} 모델은 이미 양자화되어 있습니다. quantization_bit를 비워 두세요."
  needs_bitsandbytes: "quantization_bit에는 bitsandbytes가 필요합니다. 설치 명령: {command}"
  whole_and_lora: "쌓은 어댑터 중 하나는 {name} 모듈을 통째로 학습하고 다른 하나는 거기에 LoRA를 적용합니다. lora_target 또는 additional_target을 바꾸거나 이전 어댑터를 베이스 모델에 병합하세요."
  pissa_rank: "pissa_init을 쓸 때 lora_rank는 적용 레이어 중 가장 좁은 너비인 {most} 이하여야 합니다."
  no_reference: "adapter_name_or_path의 어댑터는 변환되지 않은 PiSSA처럼 로드할 때 베이스 모델을 바꾸므로, 꺼도 참조 모델을 얻을 수 없습니다. 변환된 사본을 쓰거나 베이스 모델에 병합하세요."
  earlier_changed: "체크포인트를 저장한 뒤 adapter_name_or_path의 어댑터가 바뀌었습니다. 원래대로 되돌리거나 새 실행을 시작하세요."
  nothing_trained: "이 설정으로는 학습할 가중치가 없습니다. freeze_trainable_layers와 동결된 부분을 확인하세요."
  no_blocks: "{name}에서 반복되는 레이어를 찾지 못해 Freeze 방식으로 학습할 레이어를 고를 수 없습니다. lora 또는 full을 쓰세요."
  no_rope: "{name}에는 스케일링할 회전 위치 임베딩이 없습니다. rope_scaling을 none으로 설정하세요."
  cannot_resize: "{name}의 헤드에는 새 토큰용 행을 추가할 수 없습니다. add_tokens, add_special_tokens, resize_vocab을 제거하세요."
  token_moved: "{adapter} 어댑터는 {token} 토큰을 {id}번으로 학습했지만 여기서는 그 번호가 다른 토큰입니다. 학습에 쓴 모델을 사용하고, 새 토큰이 다른 어댑터는 함께 쓰지 마세요."
  damaged_changes: "{path} 파일을 읽을 수 없습니다({reason}). 이 어댑터를 만든 실행에서 다시 복사하세요."
  stacked: "{names} 위에 새 어댑터를 학습합니다. 저장되는 어댑터에 기존 어댑터가 포함되므로 단독으로 로드하세요."
  rope_unneeded: "cutoff_len이 모델의 위치 {length}개 이내이므로 rope_scaling을 적용하지 않습니다."
  experts_not_quantized: "bitsandbytes는 이 모델의 대부분을 차지하는 MoE의 스택된 전문가를 양자화하지 않습니다. quantization_bit로 아끼는 메모리가 적습니다."
  experts_without_pissa: "pissa_init은 스택된 전문가와 라우터에 적용되지 않습니다. 해당 어댑터는 LoRA처럼 0에서 시작합니다."
  rope_without_length: "cutoff_len {cutoff}이(가) 모델의 {length}개 위치 안에 들어가므로 rope_scaling: {kind}은(는) 효과가 없습니다. cutoff_len을 학습 때의 길이로 설정하거나 rope_scaling을 제거하세요."
  untrainable_format: "{name}은(는) {format} 형식으로 저장되어 있어 설치된 패키지로는 학습할 수 없습니다. 원본 모델을 고르고 quantization_bit를 4로 설정하면 메모리가 비슷합니다."

services:
  needs_extra: "{key}: {name}에 필요한 패키지가 설치되어 있지 않습니다. 설치 명령: {command}"

tracker:
  unknown: "report_to에 {name} 값은 쓸 수 없습니다. {known} 중에서 고르거나 none을 쓰세요."
  none_installed: "report_to가 all이지만 설치된 트래커가 없습니다. none을 쓰거나 실행하세요: {command}"
  reporting: "{name}에 기록 중: {place}"
  failed: "{name} 오류로 이 실행을 더 이상 기록하지 않습니다: {reason}. 학습에는 영향이 없습니다."
  died: "{name} 트래커가 예기치 않게 종료되어 이 실행을 더 이상 기록하지 않습니다. 학습에는 영향이 없습니다."
  slow: "{name} 트래커가 {seconds}초 안에 끝나지 않아 이 실행의 일부가 빠졌을 수 있습니다. 실행 자체의 파일은 온전합니다."

combination:
  refused: "{first} 설정은 {second} 설정과 함께 쓸 수 없습니다. 하나를 바꾸세요. 가능한 조합은 docs/scaling.md에 있습니다."
  missing_extra: "{setting}에 필요한 패키지가 설치되어 있지 않습니다. 설치 명령: {command}"

scaling:
  too_few_gpus: "프로세스 {processes}개에는 같은 수의 GPU가 필요하지만 이 실행은 {gpus}개만 쓸 수 있습니다. num_processes를 낮추거나, 디바이스를 더 선택하거나, devices를 cpu로 설정하세요."
  no_such_node: "node_rank가 {rank}입니다. nnodes가 {nodes}이면 머신 번호는 0부터 시작하며 그보다 작아야 합니다."
  precisions_differ: "이 실행의 디바이스들이 서로 다른 정밀도로 계산하게 됩니다. compute_type을 모두가 지원하는 값으로 설정하세요."
  fsdp2_too_old: "FSDP2에서 4비트 가중치를 쓰려면 torch 2.13 이상이 필요하지만 현재 버전은 {version}입니다. torch를 업그레이드하거나 backend를 ddp 또는 deepspeed로 설정하세요."
  only_ddp: "{name}은(는) {format} 형식으로 저장되어 있어 FSDP2와 DeepSpeed에서 쓸 수 없습니다. backend를 ddp로 설정하거나, 원본 모델을 고르고 quantization_bit를 4로 설정하세요."
  not_under_zero3: "ZeRO 3단계는 8비트 가중치나 DoRA를 쓰는 양자화 가중치를 샤딩할 수 없습니다. backend를 fsdp2로, 또는 zero_stage를 2로 설정하세요."
  host_is_device: "GPU가 없으면 호스트 메모리로 오프로드해도 절약되지 않습니다. single과 ddp 백엔드에서 디스크로 오프로드할 때만 효과가 있습니다."

deepspeed:
  missing: "DeepSpeed 파일({path})이 없습니다. deepspeed를 고치거나, 빼고 zero_stage와 offload를 설정하세요."
  malformed: "{path} 파일은 DeepSpeed 설정이 아닙니다. zero_optimization의 stage가 0~3인 JSON 객체여야 합니다."
  refused: "{path}에 켜져 있는 {key} 기능은 Tuneboard가 정확성을 보장할 수 없습니다. 파일에서 제거하세요."
  disagrees: "{path}의 {key} 값({value})이 {setting} 설정과 다릅니다. 파일에는 \"auto\"를 쓰고 값은 그 설정으로 지정하세요."
  unknown_auto: "{path}의 {key} 값이 \"auto\"이지만 Tuneboard가 채울 값이 없습니다. 값을 쓰거나 키를 제거하세요."
  as_stage_2: "{path}의 ZeRO 단계가 2보다 낮습니다. 더 적은 메모리로 같은 업데이트를 하는 2단계로 실행합니다."
  other_schedule: "{path}의 scheduler가 lr_scheduler_type 및 워밍업 설정과 다릅니다. 파일에서 제거하고 스케줄은 그 설정으로 지정하세요."
  bad_value: "{path}에서 {key}을(를) {value}(으)로 설정했지만 DeepSpeed는 이 값을 쓸 수 없습니다. 값을 고치거나 키를 삭제하세요."
  hysteresis: "{path}의 fp16.hysteresis는 효과가 없습니다. 오버플로가 난 스텝은 곧바로 더 낮은 손실 스케일로 반복되므로 그 예제는 사라지지 않습니다."
  lowered: "NVMe 오프로드에서는 {path}의 {key}이(가) {value}(으)로 낮아집니다. 학습되는 내용은 바뀌지 않습니다."
  nvme_stage: "DeepSpeed는 ZeRO 3단계에서만 NVMe로 오프로드합니다. 그 단계를 고르거나 호스트 메모리로 오프로드하세요(offload_to: cpu 또는 DeepSpeed 파일의 \"device\": \"cpu\")."
  nvme_unbuilt: "여기서는 DeepSpeed가 NVMe 확장을 빌드할 수 없습니다. C++ 컴파일러와 libaio 및 그 헤더를 설치하거나(Debian, Ubuntu: apt install g++ libaio-dev) 호스트 메모리로 오프로드하세요. DeepSpeed의 메시지: {reason}"
  nvme_folder: "DeepSpeed가 {path}(으)로 스왑할 수 없습니다: {reason}. DeepSpeed 파일의 nvme_path를 직접 I/O가 되는 로컬 디스크의 쓰기 가능한 폴더로 설정하세요."
  nvme_locked_memory: "DeepSpeed는 NVMe용 버퍼를 메모리에 잠그는데, 이 프로세스는 충분히 잠글 수 없습니다. ulimit -l unlimited(Docker: --ulimit memlock=-1)로 한도를 올리거나 호스트 메모리로 오프로드하세요."

ranks:
  failed: "{rank}번 랭크가 실패했습니다. {reason}"
  killed: "{rank}번 랭크가 {signal} 시그널로 종료되어 나머지도 종료했습니다. SIGKILL이었다면 시스템 메모리가 부족했을 수 있습니다. 재개하면 마지막 체크포인트부터 이어집니다."
  exited: "{rank}번 랭크가 종료되었습니다(종료 코드 {code}). 원인은 해당 출력에서 확인하세요."
  vanished: "{rank}번 랭크가 아무 메시지 없이 종료되어 나머지도 종료했습니다. 해당 머신을 확인한 뒤 마지막 체크포인트에서 재개하세요."
  hung: "다른 랭크가 기다리는 동안 {rank}번 랭크가 {seconds}초간 진행되지 않았습니다. 멈춘 위치는 로그에 있습니다. 단지 느렸던 것이라면 ddp_timeout을 높여 재개하세요."
  all_hung: "{seconds}초간 어떤 프로세스도 진행되지 않았습니다. 각각 멈춘 위치는 로그에 있습니다. 단지 느렸던 것이라면 ddp_timeout을 높여 재개하세요."
  not_started: "torchrun이 프로세스를 실행하지 못했습니다({reason}). 머신이 여러 대라면 master_addr과 master_port를 확인하세요."
  no_first_node: "이 실행을 관리하는 머신이 없습니다. 한 머신에서 node_rank 0으로 시작하세요."
  folder_not_shared: "{rank}번 랭크가 {path}에 접근할 수 없습니다. 모든 머신에서 작업 공간이 공유 디스크의 같은 경로에 있어야 합니다."

doctor:
  versions: "버전"
  devices: "디바이스"
  backends: "백엔드와 추가 패키지"
  usable: "사용 가능"
  install: "설치되지 않음: {command}"
  broken: "설치되었지만 로드되지 않음: {reason}"
  no_gloo: "이 torch 빌드는 분산 학습을 지원하지 않음"
  device: "{name}: 메모리 {memory}, 연산 정밀도 {precision}"
  verifying: "각 경로에서 {precision} 정밀도로 초소형 모델을 학습해 단순 루프와 비교합니다"
  agrees: "일치(최대 차이 {difference})"
  differs: "불일치(최대 차이 {difference})"
  failed: "실패: {reason}"
  timing: "무작위 Llama에 {precision}(으)로 LoRA를 학습해 단순 루프와 속도를 비교합니다"
  speed: "속도 {median}배({rounds}회, {least}~{most}), 최대 메모리 {ours} MiB(단순 루프는 {plain} MiB)"
  report_unwritable: "{path}에 쓸 수 없습니다: {reason}. --report에 다른 경로를 지정하세요."

llamafactory:
  translated: "{key} 설정은 다음과 같이 적용됩니다: {settings}."
  ignored:
    execution: "{key} 설정은 무시됩니다. Tuneboard가 직접 관리하는 속도나 메모리에만 영향을 줍니다."
    records: "{key} 설정은 무시됩니다. 도중에 기록하거나 저장하는 내용에만 영향을 줍니다."
    secret: "{key} 값은 비밀 정보라 사용하지도 저장하지도 않습니다. 허브 토큰은 HF_TOKEN, MODELSCOPE_API_TOKEN 또는 OPENMIND_HUB_TOKEN에 넣으세요."
    harmless: "{key} 설정은 무시됩니다. 이 값으로 바뀌는 것이 없습니다."
    only_with: "{key} 설정은 무시됩니다. {other} 없이는 효과가 없습니다."
  all_ignored: "결과에 영향이 없어 무시한 설정: {keys}."
  refused: "{key} 설정은 지원되지 않습니다. 가장 가까운 대안: {instead}."
  both: "{first}\n{second}"
  no_such_format: "이 모델에는 채팅 템플릿이 없고 Tuneboard가 {name} 형식을 만들어 줄 수도 없습니다. template을 default 또는 plain으로 설정하거나 Jinja 파일 경로를 지정하세요."
  other_format: "이 모델은 {name} 채팅 형식을 쓰지 않으므로 자체 템플릿을 씁니다."
  read_only: "{path} 폴더는 LLaMA-Factory가 만든 것이라 Tuneboard가 변경하지 않습니다. 다른 output_dir로 새 실행을 시작하세요. 이 가중치에서 시작할 수도 있습니다."
  past_run: "LLaMA-Factory가 만든 실행입니다. Tuneboard는 읽기만 합니다."
  not_resumable: "resume_from_checkpoint는 true이거나 output_dir에 있는 Tuneboard 실행의 최신 체크포인트여야 합니다. 다른 가중치에서 이어 가려면 adapter_name_or_path 또는 model_name_or_path로 지정하세요."
  unknown_model: "{name} 모델은 카탈로그에 없습니다. 폴더나 허브 이름을 입력하세요."
  only_scores: "이 설정 파일은 모델을 채점하기만 합니다. '모델' 탭의 '평가'를 쓰거나 tuneboard train으로 실행하세요."
  left_out: "지원되지 않는 설정은 폼에서 빠지므로, 이 폼으로 실행하면 결과가 달라집니다."
  no_model: "실행, 설정 파일 또는 model_name_or_path를 지정하세요."
  every_gpu: "LLaMA-Factory와 마찬가지로 이 파일은 보이는 GPU {count}개 모두에서 학습하며 배치는 GPU당 값입니다. 더 적게 쓰려면 devices를, 그때 배치를 유지하려면 global_batch_size도 설정하세요."

megatron:
  refuses: "backend: megatron은 {key}: {value} 설정과 함께 쓸 수 없습니다. {key} 값을 바꾸거나 다른 백엔드를 선택하세요."
  processes: "프로세스 {processes}개를 배분할 수 없습니다. tensor_model_parallel_size × pipeline_model_parallel_size × context_parallel_size가 {size}입니다. 총수가 {size}의 배수가 되도록 num_processes를 설정하세요."
  family: "backend: megatron은 {family} 모델을 학습할 수 없습니다. 지원하는 계열은 {families}입니다. fsdp2 같은 다른 백엔드를 선택하세요."
  feature: "backend: megatron은 config에 {key}: {value} 설정이 있는 이 모델을 재현할 수 없습니다. fsdp2 같은 다른 백엔드를 선택하세요."
  does_not_divide: "{key} 값({value})은 이 모델의 {name}({size})의 약수가 아닙니다. 나누어떨어지는 크기를 선택하세요."
  fp8_needs: "fp8에는 Transformer Engine, Ada·Hopper 이상의 GPU, 패킹된 입력, compute_type: bf16이 필요합니다. fp8을 끄거나 다음 명령으로 설치하세요: {command}"
  fp8_width: "fp8은 행렬 너비가 {multiple}의 배수여야 하는데 너비가 {width}인 행렬이 생깁니다. tensor_model_parallel_size를 낮추거나 fp8을 끄세요."
  expert_processes: "프로세스 {processes}개를 나눌 수 없습니다. expert_model_parallel_size는 각 파이프라인 단계의 프로세스 수를 나누어떨어지게 해야 합니다. 합계가 {size}의 배수가 되도록 num_processes를 설정하세요."
  no_experts: "이 모델에는 나눌 전문가가 없습니다. expert_model_parallel_size: 1로 설정하세요."
  only_dense_text: "{key} 설정은 전문가가 없는 텍스트 모델에서만 쓸 수 있습니다. {key}: 0으로 설정하세요."
  short_stage: "이 모델의 비전 타워는 처음 {layers}개 레이어에 입력되므로, 이들이 모두 첫 파이프라인 단계에 있어야 합니다. pipeline_model_parallel_size를 낮추세요."
  adapter: "backend: megatron은 이 어댑터의 {name}을(를) 실행할 수 없습니다. 레이어의 프로젝션, 라우터, 전문가와 비전 타워에 대한 일반 LoRA만 지원합니다. lora_target이나 additional_target을 바꾸거나 다른 백엔드를 선택하세요."
  reference: "이 어댑터는 {name} 전체를 학습하지만 backend: megatron은 참조 모델용 원본을 보관하지 않습니다. ref_model을 기본 모델로 설정하거나 다른 백엔드를 선택하세요."

optimizer:
  bad_multiplier: "{key}에 \"{entry}\" 항목은 쓸 수 없습니다. 각 이름을 0보다 큰 배수와 함께 한 번씩만 쓰세요. 예: connector: 10, score: 5"
  nesterov_needs_momentum: "{key}에는 0보다 큰 모멘텀이 필요합니다. momentum을 설정하세요(예: 0.9)."
  no_match: "{key}에 지정한 {pattern}에 해당하는 학습 파라미터가 없습니다. 파라미터 이름의 구성 요소: {known}."
  nothing_for_muon: "Muon은 은닉 선형 레이어의 행렬에 적용되는데 이 실행은 그런 행렬을 학습하지 않습니다. 다른 optim을 선택하세요."
  unused_embedding_rate: "loraplus_lr_ratio가 비어 있으면 loraplus_lr_embedding은 효과가 없습니다."
  no_balancing_loss: "이 모델에는 자체 밸런싱 손실이 없어 moe_aux_loss_coef는 효과가 없습니다."
  no_router_output: "moe_aux_loss_coef가 설정되었지만 이 모델에는 토큰을 전문가로 라우팅하는 레이어가 없습니다. 비워 두세요."
  no_target: "{key}에 지정한 {name} 값이 이름에 들어간 학습 대상 선형 레이어가 없습니다. 있는 레이어: {known}."
  nothing_for_badam: "BAdam은 트랜스포머 블록에 적용되는데, 이 실행은 블록을 학습하지 않습니다. use_badam 설정을 끄세요."
  no_such_block: "badam_start_block 값은 {block}인데, 학습하는 블록의 번호는 0부터 {last}까지입니다. 그중에서 고르세요."
  no_clipping: "max_grad_norm 설정은 효과가 없습니다. 레이어별 갱신은 그래디언트 노름을 알기 전에 이루어집니다. 클리핑하려면 galore_layerwise 또는 apollo_layerwise 설정을 끄세요."

groups:
  title: "파라미터 그룹"
  summary: "파라미터 {total}개 중 {trained}개를 학습합니다. 학습률은 스케줄의 최고점 기준입니다."
  members: "파라미터"
  count: "파라미터 {count}개"
  rate: "학습률"
  weight_decay: "감쇠"
  by_adamw: "AdamW 적용"
  plot: "레이어별 학습률"
  axis: "0은 임베딩, 1은 첫 블록이며 마지막 정규화 레이어와 헤드까지 이어집니다."
  unscaled: "레이어별 감쇠 없음"

reshard:
  source: {label: "체크포인트", help: "Meta 또는 transformers 형식의 폴더입니다. 읽기만 합니다."}
  destination_help: "새 폴더 또는 빈 폴더입니다."
  to: {label: "출력 형식", help: "Meta는 params.json과 랭크별 .pth 파일로 구성됩니다. Transformers(hf)는 Tuneboard가 학습하는 형식입니다."}
  shards: {label: "샤드 수", help: "Meta에서는 모델 병렬 랭크 수이며 기본값은 원본과 같습니다. transformers에서는 파일 수이며 기본값은 파일당 최대 약 4 GB입니다."}
  experts: {label: "전문가", help: "transformers MoE용입니다. 메모리에서처럼 스택하거나, 전문가별 이름의 텐서로 분리합니다."}
  name: {label: "폴더 이름", help: "exports/ 아래의 새 폴더입니다. 비우면 체크포인트 이름으로 만듭니다."}
  choice:
    meta: "Meta"
    hf: "Transformers"
    keep: "그대로"
    stacked: "스택"
    separate: "분리"
  start: "리샤딩"
  abort: "강제 종료"
  empty_title: "체크포인트 리샤딩 또는 변환"
  empty: "Meta 체크포인트를 다른 랭크 수로 나누거나, Meta에서 받은 모델을 파인튜닝용으로 변환하거나, 튜닝 모델을 Meta 형식으로 되돌립니다. 새 폴더는 완성된 뒤에만 나타납니다."
  checking: "샤드 검사 중"
  written: "{percent}% 완료"
  done: "{path}에 저장했습니다"
  aborted: "리샤딩을 강제 종료했으며 남은 파일은 없습니다."
  busy: "다른 리샤딩이 진행 중입니다. 기다리거나 강제 종료하세요."
  failed: "{path}에 저장하지 못했습니다: {reason}"
  bad_choice: "{name}에 {value} 값은 쓸 수 없습니다. 다음 중에서 고르세요: {choices}."
  bad_shards: "shards에 {value} 값은 쓸 수 없습니다. 1 이상의 정수를 지정하세요."
  bad_path: "쓸 수 없는 경로가 있습니다: {reason}"
  not_checkpoint: "{path} 경로는 체크포인트 폴더가 아닙니다. params.json과 consolidated.00.pth, 또는 config.json과 가중치가 있는 폴더를 지정하세요."
  adapter: "{path}에는 어댑터만 있습니다. 먼저 tuneboard export로 병합한 뒤 그 결과를 리샤딩하세요."
  inside_source: "{path} 경로는 원본 안에 있으며 원본은 변경하지 않습니다. 다른 위치의 폴더를 선택하세요."
  exists: "{path} 경로가 이미 있으며 리샤딩은 덮어쓰지 않습니다. 새 폴더를 선택하세요."
  cannot_create: "{path} 폴더를 만들 수 없습니다: {reason}. 다른 폴더를 선택하세요."
  no_room: "출력에 {needed} GB가 필요하지만 {path}의 여유 공간은 {free} GB입니다. 공간을 확보하거나 다른 디스크를 선택하세요."
  experts_need_hf: "experts는 transformers에서 transformers로 변환할 때만 적용됩니다. 빼거나, transformers 폴더와 --to hf를 지정하세요."
  bad_rank: "rank({rank})와 world_size({size})가 맞지 않습니다. 0 <= rank < world_size가 되도록 둘 다 지정하거나 둘 다 생략하세요."
  no_fairscale: "호출한 랭크를 찾으려면 fairscale이 필요합니다. 설치 명령: {command}"
  no_groups: "fairscale의 모델 병렬 그룹이 초기화되지 않았습니다. 먼저 initialize_model_parallel을 호출하거나 rank와 world_size를 지정하세요."
  not_object: "{path}에 JSON 객체가 없습니다. 모델과 함께 제공된 파일을 복원하세요."
  bad_value: "{path}의 {key} 값을 쓸 수 없습니다: {reason}. 고친 뒤 다시 시도하세요."
  uneven_heads: "{path}의 n_kv_heads가 n_heads의 약수가 아닙니다. 고친 뒤 다시 시도하세요."
  no_expert_count: "{name}에 전문가가 있지만 params.json에 moe_args.num_experts가 없습니다. 추가하세요."
  bad_index: "{path}에 텐서를 파일에 매핑하는 weight_map이 없습니다. 모델과 함께 제공된 파일을 복원하세요."
  quantized: "{path} 모델은 양자화되어 있으며 스케일을 옮길 수 없습니다. 양자화되지 않은 모델로 시작하세요."
  missing_shard: "{path} 파일이 없습니다. 복원하거나 체크포인트를 다시 다운로드하세요."
  too_few_shards: "{path} 파일이 없습니다. 텐서 형상과 params.json에 따르면 샤드가 {expected}개여야 하는데 {found}개입니다. 나머지를 복원하거나 params.json을 고치세요."
  too_many_shards: "{path} 파일은 여분의 샤드입니다. 텐서 형상과 params.json에 따르면 샤드가 {expected}개여야 하는데 {found}개입니다. 불필요한 파일을 제거하거나 params.json을 고치세요."
  repeated_shard: "{path}, {other} 파일의 번호가 같습니다. 하나를 제거하세요."
  broken_shard: "{path} 파일이 잘렸거나 체크포인트가 아닙니다: {reason}. 다시 다운로드하거나 복사하세요."
  unsafe_shard: "{path}에 텐서와 단순 값 외의 내용({name})이 있습니다. 코드가 실행될 수 있어 로드하지 않았습니다. 가중치만 있는 사본을 구하세요."
  not_state_dict: "{path} 파일은 state dict가 아닙니다. 각 텐서 이름이 텐서에 직접 매핑되어야 합니다."
  unmappable: "{path}의 {name} 항목이 일반 텐서로 저장되지 않았거나 파일이 다시 압축되었습니다. torch.save로 다시 저장하세요."
  lacks_tensor: "{other}에 있는 {name} 텐서가 {path}에는 없습니다. 모든 파일이 같은 체크포인트의 것인지 확인하세요."
  other_shape: "{name} 텐서가 {path}에서는 {found}인데 {other}에서는 {expected}입니다. 모든 샤드가 같은 체크포인트의 것인지 확인하세요."
  copies_differ: "값이 같아야 할 {name} 텐서가 {other}, {path}에서 서로 다릅니다. 모든 샤드가 같은 체크포인트의 것이고 순서가 맞는지 확인하세요."
  unknown_tensor: "{name} 텐서가 {other}, {path}에서 서로 다르며 분할 방식을 알 수 없습니다. 제거하거나 알려진 텐서 이름으로 바꾸세요."
  against_params: "{path}의 {name} 텐서는 {found}인데, params.json의 헤드와 전문가를 샤드 {shards}개로 나눈 결과와 맞지 않습니다. 빠진 샤드가 없는지, params.json이 이 모델의 것인지 확인하세요."
  impossible_size: "모델을 샤드 {shards}개로 나눌 수 없습니다. {name}의 {what}. 다른 샤드 수를 선택하세요."
  unit:
    width: "크기({count})가 샤드 수로 나누어떨어지지 않습니다"
    query_heads: "어텐션 헤드(n_heads) {count}개가 샤드 수로 나누어떨어지지 않습니다"
    kv_heads: "KV 헤드(n_kv_heads)는 {count}개이며, 헤드 수와 샤드 수 중 하나가 다른 하나의 약수여야 합니다"
    vision_heads: "비전 헤드 {count}개가 샤드 수로 나누어떨어지지 않습니다"
  too_many_files: "텐서 {count}개로는 샤드 {shards}개를 채울 수 없습니다. 샤드 수를 줄이세요."
  other_family: "{path}의 모델은 {family} 계열인데 Meta 형식은 다음 계열만 지원합니다: {known}."
  not_in_meta: "{path}의 {feature} 설정은 Meta 형식으로 표현할 수 없습니다. 이 모델은 transformers 형식으로 유지하세요."
  not_dense: "{path}에 {feature} 설정이 있는데 transformers로는 dense Llama 모델만 변환합니다. --to meta로 리샤딩할 수는 있습니다."
  model_lacks: "{path}에 {name} 텐서가 없습니다. 체크포인트가 온전한지, 설정 파일이 이 체크포인트의 것인지 확인하세요."
  model_shape: "{path}의 {name} 텐서는 {found}인데 모델에 필요한 형상은 {expected}입니다. 체크포인트가 온전한지, 설정 파일이 이 체크포인트의 것인지 확인하세요."
  no_place: "{path}의 {name} 텐서는 결과에 들어갈 자리가 없습니다. 모델에 필요 없다면 제거하세요."
  expert_family: "{path} 모델은 {family} 계열인데 전문가 재배치는 다음 계열만 지원합니다: {known}."
  bad_stack: "{path}의 {name} 텐서는 {found}인데, 이는 전문가 {count}개의 스택이 아닙니다. config.json을 확인하세요."
  no_protobuf: "{path} 파일을 읽으려면 protobuf가 필요합니다. 설치 명령: {command}"
  taken_as_replicated: "레이아웃을 알 수 없는 텐서 {count}개(예: {name})를 모든 샤드에 통째로 복사했습니다. 모델 코드가 이를 전제로 하는지 확인하세요."
  repeated_heads: "KV 헤드 {heads}개가 각각 인접한 랭크에 복제됩니다. llama-models처럼 헤드를 직접 복제하지 않는 코드는 n_kv_heads={shards} 설정으로 모델을 구성해야 합니다."
  beyond_metas_code: "Meta의 Llama 3 코드는 이 모델의 {features} 설정을 따르지 않아 transformers와 다른 로짓을 냅니다. 원래 형식으로 다시 변환해도 잃는 것은 없습니다."
  no_meta_tokenizer: "원본에 tokenizer.model이 없습니다. 결과를 로드하는 코드에 필요하다면 처음 다운로드한 폴더에서 복사하세요."
  no_tokenizer: "{path}에 tokenizer.model이 없어 결과에 토크나이저가 없습니다. 학습 전에 이 모델의 Hugging Face 배포본에서 tokenizer.json과 tokenizer_config.json을 복사해 넣으세요."
  bad_tokenizer: "{path} 파일을 변환하지 못했습니다({reason}). 학습 전에 이 모델의 Hugging Face 배포본에서 tokenizer.json과 tokenizer_config.json을 복사해 넣으세요."
  other_tokenizer: "{path}의 토큰은 {found}개, 모델의 토큰은 {expected}개여서 변환하지 않았습니다. 학습 전에 이 모델의 Hugging Face 배포본에서 tokenizer.json과 tokenizer_config.json을 복사해 넣으세요."
  base_tokenizer: "이름({name})이 베이스 모델로 보여 {path} 파일을 채팅 템플릿 없이 변환했습니다. 채팅 모델이라면 폴더 이름에 Instruct를 넣고 다시 변환하세요."
  chat_tokenizer: "폴더 이름이 채팅 모델로 보여 {path} 파일을 Meta의 채팅 형식으로 변환했습니다. 이 템플릿은 도구 정의와 호출을 출력하지 않습니다."
  stacked_only: "transformers는 전문가가 스택된 GPT-OSS만 로드합니다. 이 결과를 transformers에서 로드하려면 --experts stacked로 다시 변환하세요."
  bad_checksum: "{path}이(가) checklist.chk의 MD5 값과 일치하지 않습니다. 손상되었거나 변경되었습니다. 다시 다운로드하세요. 일부러 변경했다면 checklist.chk에서 해당 줄을 지우세요."
  title: "체크포인트 구성 바꾸기"

stage:
  no_classifier: "transformers에 score 헤드를 갖춘 {family} 계열 텍스트 분류기가 없어 {name} 모델을 보상 모델로 만들 수 없습니다. 다른 모델을 선택하세요."
  adapter_has_no_head: "{name} 어댑터는 언어 모델용이라 보상 모델로 이어서 학습할 수 없습니다. 그 위에 새 어댑터를 학습하려면 create_new_adapter: true로 설정하세요."
  reward_adapter: "{name} 어댑터는 답변을 생성하지 않고 채점만 하는 보상 모델용입니다. stage: rm과 함께 쓰세요."
  reward_model_cannot: "{name} 모델은 답변을 생성하지 않고 채점만 하는 보상 모델이라 {action} 기능을 쓸 수 없습니다. transformers의 AutoModelForSequenceClassification으로 로드하세요."
  reward_model_compared: "{name} 모델은 답변을 생성하지 않고 채점만 하는 보상 모델입니다. stage: rm에서 선호도 쌍으로만 평가할 수 있습니다."
  no_rewards: "{name} 모델은 언어 모델이라 rm 단계에서 채점할 자체 보상이 없습니다. 보상 모델이나 다른 학습 단계를 선택하세요."
  reference_unused: "pref_loss: {loss} 설정은 참조 모델을 쓰지 않습니다. ref_model을 빼거나 sigmoid, hinge, ipo 중에서 선택하세요."
  no_weight: "kto_chosen_weight와 kto_rejected_weight가 모두 0이라 피드백이 학습되지 않습니다. 하나를 높이세요."
  one_kind_of_feedback: "모든 학습 행의 피드백이 같습니다. KTO는 좋은 답변과 나쁜 답변이 모두 있을 때 가장 잘 학습합니다. kto_tag 열을 확인하세요."
  reference_tokenizer: "참조 모델({reference})의 어휘가 {name} 모델과 달라 확률을 비교할 수 없습니다. 토크나이저가 같은 ref_model을 선택하세요."
  reference_not_finite: "참조 모델이 {file}의 {row}행에 숫자가 아닌 확률을 냅니다. compute_type fp32나 다른 ref_model로 시도하세요."
  reference_again: "저장된 참조 로그 확률이 없거나 이 실행과 맞지 않아 다시 계산합니다."
  no_reference: "{name} 모델은 여기서 학습한 것이 아니어서 참조 모델을 알 수 없습니다. ref_model을 지정하거나, 참조 모델이 필요 없는 pref_loss: simpo로 채점하세요."
  dropout_off: "{stage} 단계는 모델과 참조 모델을 비교할 수 있도록 드롭아웃을 끄므로 lora_dropout은 효과가 없습니다."
  scored_as_sft: "{dataset}에 {stage} 단계에 맞는 행이 없어 지도 파인튜닝과 같은 방식으로 채점합니다."
  other_vocabulary: "두 모델({base}, {tuned})의 어휘가 달라 원시 텍스트의 손실을 비교할 수 없습니다. --against none으로 각각 따로 채점하세요."

curve:
  pair_accuracy: "쌍 정확도"
  likelihood_accuracy: "선호 답변 확률 우위"
  feedback_accuracy: "피드백 정확도"
  reward_margin: "보상 마진"
  reward_chosen: "좋은 답변 보상"
  reward_rejected: "나쁜 답변 보상"
  sft_loss: "선호 답변 손실"
  kl: "참조 모델과의 KL"
  perplexity: "퍼플렉시티"
  reward: "보상"
  reward_std: "보상의 편차"
  completion_length: "생성문 길이"
  cut_off_share: "잘린 비율"
  entropy: "엔트로피"
  no_signal_share: "보상이 모두 같은 프롬프트 비율"
  clip_share: "클립된 토큰 비율"
  value_loss: "가치 손실"
  sampler_drift: "샘플러와 학습기의 차이"
  training: "학습"
  validation: "검증"
  cross_entropy: "교차 엔트로피"

online:
  no_reward: "{stage} 단계에는 보상이 필요합니다. reward_funcs를 FILE.py:FUNCTION 또는 다음 중에서 지정하세요: {known}."
  unknown_reward: "reward_funcs의 {name}은(는) 보상이 아닙니다. FILE.py:FUNCTION 또는 다음 중 하나를 적으세요: {known}."
  reward_twice: "reward_funcs에 {name}이(가) 두 번 있습니다. 한 번만 적고 reward_weights에서 가중치를 높이세요."
  one_weight_each: "reward_weights의 숫자는 {weights}개인데 보상은 {rewards}개입니다. 보상마다 하나씩 지정하세요."
  bad_value: "{key}을(를) 읽을 수 없습니다: {reason}. 수정하세요."
  no_such_function: "{path}에 {name} 함수가 없습니다. reward_funcs의 이름을 수정하세요."
  file_in_run: "{path}은(는) 누구에게서든 올 수 있는 실행 폴더 안에 있어 실행하지 않습니다. 내용을 읽고 작업 공간에 복사한 뒤 그 사본을 reward_funcs에 지정하세요."
  cannot_import: "{path}을(를) 가져올 수 없습니다: {reason}. 파일을 수정하세요. 트레이스백은 실행 로그에 있습니다."
  reward_failed: "보상 {name}이(가) {file}의 {row}행에서 실패했습니다: {cause}."
  can_resume: "{reason} 이전 스텝은 저장되었습니다. 원인을 고친 뒤 실행을 재개하세요."
  cause.raised: "{error} 예외가 발생했습니다"
  cause.hung: "reward_timeout인 {seconds}초 안에 반환하지 않았습니다"
  cause.exited: "프로세스가 종료되었습니다"
  cause.not_a_list: "생성문마다 보상이 있는 리스트가 아닌 {value}을(를) 반환했습니다"
  cause.wrong_count: "생성문 {count}개에 보상 {returned}개를 반환했습니다"
  cause.not_a_number: "유한한 수나 None이 필요한데 {value}을(를) 반환했습니다"
  needs_answers: "보상 {name}은(는) 각 행의 정답과 비교하는데 행에 정답이 없습니다. columns: {{response: NAME}}처럼 열을 지정하거나 다른 보상을 고르세요."
  calls_unreadable: "{name}의 채팅 템플릿에서는 도구 호출을 다시 읽을 수 없어 tool_call 보상이 항상 0이 됩니다. 다른 템플릿이나 보상을 고르세요."
  not_a_reward_model: "reward_model인 {name}은(는) 언어 모델이라 점수를 내지 않습니다. stage: rm으로 학습하거나 judge_model로 쓰세요."
  greedy: "{stage} 단계는 무작위로 뽑은 답변에서 배우므로 temperature가 {least} 이상이어야 합니다. 비워 두세요."
  raw_text: "원문 텍스트인데 이 단계에는 프롬프트가 필요합니다. 그 열을 prompt로 지정하세요."
  unscored: "{file}의 {row}행 생성문에 적용된 보상이 없습니다. 이런 생성문에서는 배우지 않으며 평균에도 넣지 않습니다."
  no_grade: "심사 모델이 생성문 {total}개 중 {count}개에 읽을 수 있는 점수를 주지 않아 이 보상을 받지 못합니다. 많다면 더 강한 judge_model을 고르세요."
  no_signal: "배치 {count}개 연속으로 학습 대상 생성문의 보상이 같은 프롬프트의 다른 생성문과 같아 보상에서 배운 것이 없습니다. 과제가 너무 어렵거나 이미 학습되었거나 보상이 잘못되었을 수 있으니 롤아웃을 살펴보세요."
  drift: "{step} 스텝에서 샘플링과 학습의 로그 확률이 토큰당 {difference}만큼 달라 반올림 오차를 넘습니다. 업데이트가 편향됩니다. compute_type: fp32 또는 layout: padded를 시도하세요."
  out_of_memory: "생성문을 샘플링하는 중 메모리가 부족했습니다. per_device_eval_batch_size나 max_new_tokens를 낮추거나 offload: optimizer로 재개하세요."
  written_teacher: "교사 {name}은(는) 엔드포인트이거나 어휘가 달라, 행의 답변 대신 자신이 쓴 답변으로 가르칩니다. lmbda와 beta는 효과가 없습니다."
  no_usable_answers: "교사가 처음 {count}개의 프롬프트 중 어느 것에도 학습할 수 있는 답변을 주지 않았습니다. 엔드포인트나 텍스트 전용 교사는 이미지, 동영상, 오디오가 있는 행에 답할 수 없고, 추론하는 교사에는 더 큰 max_new_tokens가 필요할 수 있습니다. 이를 바꾸거나 다른 teacher_model을 선택하세요."
  unusable_answer: "교사가 {file}의 {row}행에 학습할 수 있는 답변을 주지 않아 제외합니다. 이후의 같은 행은 알리지 않습니다."
  open_rows_unscored: "평가용 행 {count}개는 비교할 정답이 없어 채점하지 않습니다. 실행의 검증 손실이 이를 교사와 비교해 측정합니다."
  sends_rows: "{key}은(는) 다른 컴퓨터인 {host}에 있습니다. 실행이 프롬프트를 보내며, 심사 모델에는 생성문과 행의 정답도 보냅니다."
  scored_by_reward: "{stage} 단계의 실행은 보상으로 채점되므로 {key}은(는) 효과가 없습니다. 답변을 행의 정답과 비교하려면 stage=sft를 추가하세요."

trial:
  no_rewards: "{stage} 단계에는 시험할 보상이 없습니다. stage를 grpo나 ppo로 지정하세요."
  all_equal: "모든 프롬프트에서 생성문의 보상이 전부 같아 배울 것이 없습니다. 부분 점수를 주는 보상을 더하거나, 더 쉬운 프롬프트를 쓰거나, 먼저 예제로 미세 조정하세요."
  cut_off: "생성문 {total}개 중 {count}개가 {limit} 토큰에서 잘려, 그 보상은 끝나지 않은 답변의 것입니다. 간결함을 가르치려는 것이 아니면 max_new_tokens를 높이세요."
  bad_answers: "{total}개 행 중 {count}개에서 데이터 자체의 정답이 낮은 점수를 받았습니다(예: {file}의 {row}행). 보상이 의도와 다른 것을 보고 있을 수 있습니다."
  prompt: "{file}의 {row}행: {prompt}"
  own_answer: "[행의 정답] {answer}"
  cut: "{text} [잘림]"

reward:
  exact_match: {label: "정확히 일치", help: "추론 뒤의 답변이 행의 정답과 같습니다."}
  math: {label: "수학 정답", help: "표기와 상관없이 결과가 행의 정답과 같습니다."}
  regex: {label: "정규식", help: "생성문에 패턴이 들어 있습니다."}
  json_schema: {label: "JSON 스키마", help: "답변이 스키마를 만족하는 JSON입니다."}
  tool_call: {label: "올바른 도구 호출", help: "호출의 이름과 인수가 행의 것과 같습니다."}
  length: {label: "길이", help: "생성문이 정해진 토큰 수 안에 끝납니다."}
  reasoning_format: {label: "추론 형식", help: "생성문이 추론하고, 추론을 닫고, 답한 뒤 끝납니다."}
  reward_model: {label: "보상 모델", help: "선호 데이터로 학습한 모델의 점수입니다."}
  judge: {label: "심사 모델", help: "다른 언어 모델이 매기는 0에서 1 사이의 점수입니다."}

vision:
  limits_crossed: "{key} 값이 {low}({least})보다 작습니다. 앞의 값을 높이거나 뒤의 값을 낮추세요."
  all_frozen: "{key} 설정을 쓰면 학습할 것이 남지 않습니다. freeze_vision_tower 또는 freeze_multi_modal_projector를 끄세요."
  only_language_model: "{name} 모델은 텍스트로만 학습하므로 freeze_language_model을 켜면 학습할 것이 남지 않습니다. 이 설정을 끄세요."
  no_processor: "{name}에 preprocessor_config.json이 없어 이미지나 오디오를 받을 수 없습니다. 원본 모델에서 그 파일을 복사하세요."
  bad_processor: "{name}의 프로세서 설정을 사용할 수 없습니다: {reason}. 원본 모델에서 preprocessor_config.json을 복사하세요."
  no_placeholder: "{name}의 설정은 이미지나 오디오를 토큰 {id}(으)로 표시하지만 토크나이저에 없습니다. 이 모델의 토크나이저를 사용하세요."
  needs_av: "동영상과 오디오 파일을 읽으려면 PyAV가 필요합니다: {command}"
  changed: "{file}의 {row}행: 데이터를 읽은 뒤 {name} 파일이 바뀌었거나 삭제되었습니다. 원래대로 되돌린 뒤 재개하세요."
  changed_in_chat: "{name} 파일이 바뀌었거나 삭제되었습니다. 다시 첨부하세요."
  differs: "이미지나 오디오가 있을 때 Tuneboard의 순전파가 모델 자체의 것과 달라 결과를 신뢰할 수 없습니다. {reason}"
  text_only: "여기서 이 모델은 텍스트만 입력받습니다. 이미지와 동영상에는 Qwen3.5 같은 비전 모델이 필요합니다. 오디오에는 Qwen2-Audio 같은 모델이 필요합니다."
  no_video: "이 모델은 이미지는 입력받지만 동영상은 받지 않습니다."
  unreadable: "{name} 파일을 이미지나 동영상으로 읽을 수 없습니다: {reason}"
  left_out: "채팅 템플릿이 이미지, 동영상 또는 오디오를 빠뜨리거나 반복합니다."
  caption:
    image: "{name} · {tokens}토큰"
    video: "{name} · {frames}프레임 · {tokens}토큰"

audio:
  family: "{name}은(는) Tuneboard가 실행할 수 없는 {family} 유형의 오디오 모델입니다. 다음 유형의 모델을 선택하세요: {families}."
  other_rate: "{key} 값은 {rate}이지만 {name}은(는) {own} Hz만 받습니다. 비워 두세요. 모든 파일은 모델의 샘플링 레이트로 변환됩니다."
  unreadable: "{name}을(를) 오디오로 읽을 수 없습니다: {reason}"
  too_long: "{name}의 길이는 {seconds}초 이상이지만 이 모델은 최대 {most}초까지 듣습니다. 더 짧은 클립으로 나누세요."
  too_short: "{name}의 길이는 {seconds}초로, 모델이 듣기에 너무 짧습니다. 파일을 바꾸거나 행을 삭제하세요."
  bad_samples: "오디오에는 sampling_rate와 -1에서 1 사이 샘플의 array(또는 채널별 배열)가 있어야 합니다."
  no_prompt: "오디오와 텍스트는 있지만 프롬프트가 없습니다. 다음과 같이 지정하세요: columns: {{prompt: '{{{audio}}}받아쓰세요.', response: {text}}}"
  not_heard: "이 모델은 여기서 오디오를 받지 않습니다. 오디오에는 Qwen2-Audio 같은 모델이 필요합니다."
  no_images: "이 모델은 오디오는 받지만 이미지와 동영상은 받지 않습니다."
  caption: "{name} · {seconds}초 · 토큰 {tokens}개"

workspace:
  full: "{path}의 디스크가 가득 찼습니다. 잃은 것은 없습니다. 공간을 확보하고 다시 시도하세요."
  read_only: "{path}을(를) 사용할 수 없습니다: {reason}. 쓰기를 허용하거나 TUNEBOARD_HOME을 쓸 수 있는 폴더로 지정하세요."

provenance:
  moved: "실행 {run}은(는) {name}에서 시작했지만 그곳에 없습니다. 옮겼다면 {key}=NEW_PATH를 붙여 명령을 다시 실행하세요. 같은 가중치는 어디에 있든 사용할 수 있습니다."
  changed: "{name}의 가중치가 바뀌었습니다. 실행 {run}이(가) 시작한 가중치가 아니므로 그 결과는 맞지 않습니다. 이전 가중치를 되돌리거나 그 폴더를 {key}에 지정하세요."
  trained_further: "실행 {run}이(가) 시작한 뒤 {name}의 가중치가 바뀌어 그 결과는 맞지 않습니다. 이전 가중치가 남아 있습니다. {key}={path}을(를) 지정하세요."
  changed_on_hub: "실행 {run}이(가) 시작한 뒤 {name}의 가중치가 바뀌어 그 결과는 맞지 않습니다. 사용한 커밋은 {commit}입니다. model_revision에 지정하거나, 내려받아 그 폴더를 {key}에 지정하세요."
  second_changed: "실행 {run}이(가) {name}을(를) {key}(으)로 쓰기 시작한 뒤 가중치가 바뀌어 재개할 수 없습니다. 이전 가중치로 되돌리거나 이 실행을 바탕으로 새 실행을 시작하세요."
  repeat_differs: "이 실행은 이전 실행을 반복하지만 {difference}."
  resume_differs: "실행을 이어 가지만 {difference}."
  other_weights: "{name}의 가중치가 다릅니다"
  other_data: "{name}의 데이터가 다릅니다"
  other_version: "{name}이(가) {old}에서 {new}(으)로 바뀌었습니다"
  other_hardware: "하드웨어가 {old}에서 {new}(으)로 바뀌었습니다"

hub:
  forbidden: "{hub}에서 {name} 접근을 거부했습니다(403): {reason}. 접근이 제한된 경우 해당 페이지에서 라이선스에 동의하세요. {token}의 토큰에 읽기 권한이 있는지 확인하세요."
  rate_limited: "{hub}에 요청이 너무 많아 지금은 {name}을(를) 받을 수 없습니다(429): {reason}. {wait} {token}에 토큰을 설정하면 한도가 늘어날 수 있습니다."
  wait_seconds: "{seconds}초 후에 다시 시도하세요."
  wait_unknown: "대기 시간이 표시되지 않았으니 몇 분 후에 다시 시도하세요."
  names_outside: "데이터셋 {name}은(는) 허브에서 받은 것인데 자체 다운로드에 없는 {path}을(를) 가리키므로 읽지 않습니다. 그 데이터가 필요하면 dataset에 직접 지정하세요."

job:
  crashed: "작업이 실패했습니다: {reason}. 자세한 내용은 {log}에 있습니다."
  interrupted: "작업이 끝나기 전에 프로세스가 종료되었습니다. 다시 시작하세요. 출력은 {log}에 있습니다."
  target_in_use: "다른 작업이 {path}에 쓰는 중입니다. 끝날 때까지 기다리거나 중단하거나 다른 폴더를 선택하세요."
  export_to: "{path}(으)로의 내보내기"
  reshard_to: "{path}(으)로의 리샤딩"
  expand_to: "{path}(으)로의 확장"

lease:
  busy: "디바이스를 쓸 수 없습니다: {who}"
  chat: "tuneboard chat이 {name}에 사용 중입니다(프로세스 {pid}). 먼저 그 채팅을 종료하세요."
  dashboard: "대시보드의 채팅이 {name}에 사용 중입니다(프로세스 {pid}). 거기서 '언로드'를 누르세요."
  in_the_way: "{name} 실행이 이 디바이스를 기다리고 있으며, 이 명령이 끝나면 시작됩니다."
  queued: "{name} 실행이 먼저 대기 중입니다. 기다리거나 강제 종료하세요."
  running: "{name} 실행이 사용 중입니다. 기다리거나 중지하세요."
  serve: "서버가 {name}에 사용 중입니다(프로세스 {pid}). 먼저 해당 터미널이나 대시보드에서 서버를 종료하세요."
  unknown: "다른 Tuneboard 프로세스가 사용 중입니다. 잠시 후 다시 시도하세요."
