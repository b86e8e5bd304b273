"""Trains with transformers and peft alone. The other sides are judged by how closely they follow this one."""

import torch
from job import Steps, load_model, lora_config
from peft import get_peft_model
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoProcessor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def train(job):
    torch.backends.cuda.enable_cudnn_sdp(False)  # as Tuneboard does: it plans anew for every length
    losses = _Losses(job)
    model = _load(job)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=job.learning_rate, weight_decay=0.0, fused=True)
    steps = _split(list(zip(job.rows, job.examples, strict=True)), job.step_rows)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / len(steps))

    clock = Steps()
    for step in steps:
        total = torch.zeros((), device=DEVICE)
        for loss in losses.of_step(model, step):
            loss.backward()
            total += loss.detach()
        norm = torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        clock.add(total, norm)
    result = {**clock.result(model), "tokens": losses.tokens}
    if job.wants_untrained_loss:
        del model, trained, optimizer, schedule
        with torch.no_grad():
            result["untrained_loss"] = float(sum(losses.of_step(_load(job), steps[-1])))
    return result


def _load(job):
    model, adapter = load_model(job), lora_config(job)
    torch.manual_seed(42)
    return (get_peft_model(model, adapter) if adapter else model).train()


def _split(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


class _Losses:
    def __init__(self, job):
        self._job = job
        self._images = AutoProcessor.from_pretrained(job.model).image_processor if job.name == "vision" else None
        self.tokens = 0

    def of_step(self, model, step):
        """Yield each micro-batch's share of the step's loss."""
        self.tokens += sum(len(sequence["input_ids"]) for _, example in step for sequence in example)
        if self._job.name == "dpo":
            yield from (self._pair_loss(model, *example) / len(step) for _, example in step)
            return
        count = sum(label >= 0 for _, example in step for label in example[0]["labels"])
        for members in _split(step, self._job.batch):
            paths = [row.get("images") for row, _ in members]
            yield -self._log_prob(model, [example[0] for _, example in members], paths) / count

    def _pair_loss(self, model, chosen, rejected):
        def margin():
            return self._log_prob(model, [chosen]) - self._log_prob(model, [rejected])

        with torch.no_grad(), model.disable_adapter():
            reference = margin()
        return -torch.nn.functional.logsigmoid(0.1 * (margin() - reference))

    def _log_prob(self, model, sequences, image_paths=()):
        # Padding on the right needs no mask, since no earlier token sees it.
        inputs = {
            key: pad_sequence([torch.tensor(sequence[key]) for sequence in sequences], True, padding)
            for key, padding in (("input_ids", 0), ("labels", -100))
        }
        if self._images:
            inputs.update(self._images([list(map(Image.open, paths)) for paths in image_paths], return_tensors="pt"))
        inputs = {key: values.to(DEVICE, non_blocking=True) for key, values in inputs.items()}
        with torch.autocast(DEVICE, torch.bfloat16, enabled=self._job.precision == "bf16"):
            return -model(**inputs, num_items_in_batch=1, use_cache=False).loss
