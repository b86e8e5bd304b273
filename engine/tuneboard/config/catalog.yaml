# Names on the Hugging Face hub, by family, smallest first.
SmolLM:
  - HuggingFaceTB/SmolLM2-135M-Instruct
  - HuggingFaceTB/SmolLM2-135M
  - HuggingFaceTB/SmolLM2-360M-Instruct
  - HuggingFaceTB/SmolLM2-1.7B-Instruct
  - HuggingFaceTB/SmolLM3-3B
Qwen:
  - Qwen/Qwen3.5-0.8B
  - Qwen/Qwen3.5-4B
  - Qwen/Qwen3.5-9B
  - Qwen/Qwen3-0.6B
  - Qwen/Qwen3-1.7B
  - Qwen/Qwen3-4B-Instruct-2507
  - Qwen/Qwen3-8B
  - Qwen/Qwen3-14B
  - Qwen/Qwen2.5-0.5B-Instruct
  - Qwen/Qwen2.5-7B-Instruct
  - Qwen/Qwen2.5-Coder-7B-Instruct
Llama:
  - meta-llama/Llama-3.2-1B-Instruct
  - meta-llama/Llama-3.2-3B-Instruct
  - meta-llama/Llama-3.1-8B-Instruct
Gemma:
  - google/gemma-3-270m-it
  - google/gemma-3-1b-it
  - google/gemma-2-9b-it
Mistral:
  - mistralai/Mistral-7B-Instruct-v0.3
  - mistralai/Mistral-Nemo-Instruct-2407
Phi:
  - microsoft/Phi-4-mini-instruct
  - microsoft/phi-4
Granite:
  - ibm-granite/granite-3.3-2b-instruct
  - ibm-granite/granite-4.0-micro
OLMo:
  - allenai/OLMo-2-0425-1B-Instruct
  - allenai/Olmo-3-7B-Instruct
LFM:
  - LiquidAI/LFM2-1.2B
GPT-2:
  - distilbert/distilgpt2
