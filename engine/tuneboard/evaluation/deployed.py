"""Ask a deployed model the held-out questions, and say whether it answers as the run does.

The server gets each chat as a client would send it, and renders it itself. Its count of the prompt's tokens then shows
a wrong template, system prompt or tokenizer, even where the answers happen to survive it.
"""

import base64
import json
import math
import mimetypes
import os
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuneboard.config.inference_options import Sampling
from tuneboard.config.schema import Settings
from tuneboard.data.answer_checks import final_answer, same_calls
from tuneboard.data.media.sound import encode_sound, read_sound
from tuneboard.data.records import Turn, UnusableRowError
from tuneboard.data.rendering.renderer import Renderer
from tuneboard.data.rendering.replies import Reply
from tuneboard.evaluation.answers import Answer, Answerer, Question
from tuneboard.evaluation.metrics import AnswerScores, PlugIns
from tuneboard.evaluation.model_evaluation import ModelEvaluation
from tuneboard.evaluation.tally import Tally
from tuneboard.hub.endpoints import ChatRequest, ChatResponse, Endpoint, RequestRefusedError
from tuneboard.launch.listening import API_KEY_VARIABLE
from tuneboard.messages import ExplainedError, InputError
from tuneboard.runs.attachments import MARKS
from tuneboard.runs.results import read_predictions

#: Another program rounds differently, which flips a near tie now and then. This share of equal answers is the same.
_SAME_SHARE = 0.9
#: Two tokens whose log-probabilities are this close are tied. A logit between 16 and 32 moves in steps of 0.125 in
#: bf16, where even another batch size moves it by a step or two.
_TIE = 0.3
_TOP_TOKENS = 5
#: A server may spell the shared start of two answers in a few more tokens than the tokenizer does.
_SPARE_TOKENS = 8
#: Every audio model here hears at this rate.
_AUDIO_RATE = 16000


class Deployment:
    def __init__(self, address: str, context: int | None, stored_answers: Path | None) -> None:
        """`stored_answers` is the file of the answers that the run wrote when it was scored, if those still count."""
        # It has the key of `serve`. A key for a paid judge must not go to whichever server is checked.
        self._endpoint = Endpoint(address, key_variable=API_KEY_VARIABLE)
        self._model = self._endpoint.model
        self._context = context
        self._stored_answers = stored_answers

    def recall(self, evaluations: list[ModelEvaluation], settings: Settings, plug_ins: PlugIns) -> bool:
        """Take the run's own answers from its file, which needs no model. Return False if it lacks any of them."""
        lines = read_predictions(self._stored_answers) if self._stored_answers else ()
        stored = {
            _key(line.get("row"), line["prompt"], line["label"]): Answer(line["predict"], not line.get("cut_off"))
            for line in lines
        }
        questions = (question for each in evaluations for chunk in each.questions.chunks() for question in chunk)
        if not all(_key(question.record.row, question.prompt, question.label) in stored for question in questions):
            return False
        for each in evaluations:
            scores = AnswerScores(each.task, plug_ins)
            deque(each.answer(_StoredAnswerer(settings, scores, lambda _: None, Sampling(), self._context, stored)), 0)
        return True

    def check(
        self,
        sides: Mapping[str, ModelEvaluation],
        settings: Settings,
        sampling: Sampling,
        plug_ins: PlugIns,
        on_rows: Callable[[int], None],
    ) -> dict[str, Any]:
        """Have the server answer for `tuned`, and return the `deployment` entry of eval_results.json.

        `base`, if it is there, holds the answers that the run's own weights gave on this machine.
        """
        deployed, local = sides["tuned"], sides["base"].lines() if "base" in sides else None
        scores = AnswerScores(deployed.task, plug_ins)
        server = _ServerAnswerer(settings, scores, on_rows, sampling, self._context, self._endpoint)
        renderer = deployed.questions.renderer
        same, near_ties = Tally(), 0
        on_rows(0)
        for chunk, lines in deployed.answer(server):
            parted = []
            for question, line, own in zip(chunk, lines, local or (), strict=False):
                is_same = _is_same(renderer, question, line, own)
                same.add((is_same, 1))
                if not is_same and line["predict"] != own["predict"]:
                    parted.append((question, line["predict"], own["predict"]))
            if not sampling.temperature:
                near_ties += _count_near_ties(self._endpoint, renderer, parted)
        rows = len(deployed.questions)
        if rows and len(server.refusals) >= rows:
            raise server.refusals[0]
        share = same.score()
        if share is not None:
            deployed.question_tallies["same_answers"] = same

        differing = [pair for pair in server.prompt_lengths if pair[0] != pair[1]]
        if differing:
            verdict = "other_prompts"
        elif share is None or sampling.temperature:  # Two programs draw differently from one seed.
            verdict = "not_compared"
        elif share >= _SAME_SHARE:
            verdict = "same"
        elif not server.refusals and (round(share * rows) + near_ties) / rows >= _SAME_SHARE:
            verdict = "near_ties"
        else:
            verdict = "other_answers"
        expected_tokens, served_tokens = differing[0] if differing else (None, None)
        return {
            "url": self._endpoint.address.base_url,
            "model": self._model,
            "verdict": verdict,
            "rows": rows,
            "same_answers": None if share is None else round(share * rows),
            "near_ties": near_ties,
            "refused": len(server.refusals),
            "prompts_compared": len(server.prompt_lengths),
            "other_prompts": len(differing),
            "expected_tokens": expected_tokens,
            "served_tokens": served_tokens,
        }


def _is_same(renderer: Renderer, question: Question, served: dict[str, Any], own: dict[str, Any]) -> bool:
    """Compare two answers without their reasoning, and their calls by value."""
    first, second = (question.parse(renderer, final_answer(line["predict"])) for line in (served, own))
    # A call that the server hands over as text reads the same, but is wrong, since no client would make it.
    is_marked_alike = served["right"] == own["right"]
    return first.content == second.content and same_calls(first.tool_calls, second.tool_calls) and is_marked_alike


def _count_near_ties(endpoint: Endpoint, renderer: Renderer, parted: list[tuple[Question, str, str]]) -> int:
    """Return how many of these questions have a served answer that leaves the run's own at a tie between two tokens.

    Rounding decides such a tie, and everything after it differs. So the server writes each answer again as far as that
    place, with its log-probabilities. They are not asked for at first, because some servers refuse to give them.
    """
    requests = []
    for question, *answers in parted:
        shared = renderer.tokenizer.tokenize(os.path.commonprefix(answers))  # noqa: RUF071  (These are not paths.)
        request = _request(question, Sampling(max_new_tokens=len(shared) + _SPARE_TOKENS))
        requests.append({**request, "logprobs": True, "top_logprobs": _TOP_TOKENS})
    try:
        responses = endpoint.chat_many(requests)
    except ExplainedError:  # The answers are in, and a server that fails at `logprobs` must not lose them.
        return 0
    # llama.cpp spells an end token as nothing.
    ends = {"", *(renderer.tokenizer.decode([token]) for token in renderer.stop_ids)}
    count = 0
    for (_, *answers), response in zip(parted, responses, strict=True):
        if not isinstance(response, RequestRefusedError):
            count += parts_at_a_tie((response["choices"][0].get("logprobs") or {}).get("content") or [], answers, ends)
    return count


def parts_at_a_tie(tokens: list[dict[str, Any]], answers: list[str], ends: set[str]) -> bool:
    """Say whether a token that was all but as likely would have kept to the answer that the server first leaves.

    That may be the server's own earlier answer, since a tie can fall either way. `ends` are the tokens that end one.
    """
    goals, written = [_bare(answer.encode()) for answer in answers], b""

    def keeps_to(goal: bytes, token: dict[str, Any]) -> bool:
        if token["token"] in ends and _bare(written) == goal:
            return True
        text = _bare(written + _spelling(token))
        return len(text) > len(_bare(written)) and goal.startswith(text)

    for token in tokens:
        text = _bare(written + _spelling(token))
        left = [goal for goal in goals if not goal.startswith(text)]
        if left:
            others = (other for other in token.get("top_logprobs") or () if _spelling(other) != _spelling(token))
            tied = [other for other in others if token["logprob"] - other["logprob"] <= _TIE]
            # If both answers are left, only a tie that keeps to both explains it.
            return any(all(keeps_to(goal, other) for goal in left) for other in tied)
        written += _spelling(token)
    return False


def _spelling(token: dict[str, Any]) -> bytes:
    """Return a token's bytes, which may be only a part of a character."""
    return bytes(token.get("bytes") or token["token"].encode())


def _bare(text: bytes) -> bytes:
    """Return an answer without the opening of its reasoning, which some templates put in the prompt."""
    return text.lstrip().removeprefix(b"<think>").lstrip()


def _key(row: int | None, prompt: str, label: str) -> int:
    return hash((row, prompt, label))


@dataclass(frozen=True)
class _StoredAnswerer(Answerer):
    stored: Mapping[int, Answer]

    def _generate(
        self, renderer: Renderer, asked: list[tuple[Question, Sampling]], on_rows: Callable[[int], None]
    ) -> list[Answer]:
        return [self.stored[_key(question.record.row, question.prompt, question.label)] for question, _ in asked]


@dataclass(frozen=True)
class _ServerAnswerer(Answerer):
    endpoint: Endpoint
    #: The length of each prompt in tokens, as the run renders it and as the server reported it.
    prompt_lengths: list[tuple[int, int]] = field(default_factory=list)
    refusals: list[RequestRefusedError] = field(default_factory=list)

    def _generate(
        self, renderer: Renderer, asked: list[tuple[Question, Sampling]], on_rows: Callable[[int], None]
    ) -> list[Answer]:
        responses = self.endpoint.chat_many([_request(*pair) for pair in asked], on_rows)
        answers = []
        for (question, _), response in zip(asked, responses, strict=True):
            if isinstance(response, RequestRefusedError):  # A row that the server will not answer is answered wrongly.
                self.refusals.append(response)
                answers.append(Answer(f"[{response}]", True, Reply("", has_malformed_call=True)))
                continue
            served_length = (response.get("usage") or {}).get("prompt_tokens")
            if served_length:
                self.prompt_lengths.append((len(question.ids), served_length))
            answers.append(_answer(renderer, question, response))
        return answers


def _request(question: Question, sampling: Sampling) -> ChatRequest:
    request = {
        "messages": _messages(question.record.messages[: question.turn]),
        "max_tokens": sampling.max_new_tokens,
        "temperature": sampling.temperature,
    }
    if sampling.temperature:
        request |= {"top_p": sampling.top_p, "seed": sampling.seed}
    return {**request, "tools": question.record.tools} if question.record.tools else request


def _messages(turns: list[Turn]) -> list[dict[str, Any]]:
    """Return the turns as OpenAI's API takes them: with an id for each call, and arguments as JSON text."""
    messages: list[dict[str, Any]] = []
    unanswered: list[str] = []
    count = 0
    for turn in turns:
        message = {key: turn[key] for key in ("role", "name", "reasoning_content") if turn.get(key)}
        message["content"] = _content(turn)
        if turn.get("tool_calls"):
            message["tool_calls"] = []
            for call in turn["tool_calls"]:
                count += 1
                function = {
                    **call["function"],
                    "arguments": json.dumps(call["function"]["arguments"], ensure_ascii=False),
                }
                # These are the ids that training gives to calls without one, where the template shows ids.
                call_id = call.get("id") or f"call{count:05}"
                message["tool_calls"].append({"id": call_id, "type": "function", "function": function})
            unanswered = [call["id"] for call in message["tool_calls"]]
        elif turn["role"] == "tool":
            next_id = unanswered.pop(0) if unanswered else f"call{count:05}"
            message["tool_call_id"] = turn.get("tool_call_id") or next_id
        messages.append(message)
    return messages


def _content(turn: Turn) -> str | list[dict[str, Any]]:
    if not turn.get("media"):
        return str(turn["content"])
    parts: list[dict[str, Any]] = []
    start = 0
    for item in turn["media"]:
        parts += [{"type": "text", "text": turn["content"][start : item["at"]]}, _media_part(item)]
        start = item["at"] + len(MARKS[item["kind"]])
    parts.append({"type": "text", "text": turn["content"][start:]})
    return [part for part in parts if part.get("text") != ""]


def _media_part(item: dict[str, Any]) -> dict[str, Any]:
    if item["kind"] == "video":
        raise InputError("deployed.video")
    if item["kind"] == "audio":  # OpenAI's API takes only WAV and MP3.
        samples = read_sound(item["source"], item["name"], _AUDIO_RATE, math.inf)
        data = base64.b64encode(encode_sound(samples, _AUDIO_RATE, "wav")).decode()
        return {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}
    path = Path(item["source"])
    data = base64.b64encode(path.read_bytes()).decode()
    url = f"data:{mimetypes.guess_type(path)[0] or 'image/png'};base64,{data}"
    return {"type": "image_url", "image_url": {"url": url}}


def _answer(renderer: Renderer, question: Question, response: ChatResponse) -> Answer:
    """Return the server's answer, as text in the form of the run's own answers and with the calls that it parsed."""
    choice = response["choices"][0]
    message, ended = choice["message"], choice.get("finish_reason") != "length"
    content = str(message.get("content") or "").strip()
    reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "").strip()
    sent, calls = message.get("tool_calls") or [], []
    for call in sent:
        with suppress(ValueError, LookupError, TypeError):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"] or "{}")
            if isinstance(arguments, dict):
                calls.append({"type": "function", "function": {"name": name, "arguments": arguments}})
    unparsed = question.parse(renderer, content)
    is_malformed = len(calls) < len(sent) or bool(unparsed.tool_calls) or unparsed.has_malformed_call
    reply = Reply(content, "", calls, is_malformed)

    text = content
    if calls:
        try:
            text = renderer.answer_text([{"role": "user", "content": "Hello"}, reply.turn()], question.record.tools)
        except UnusableRowError:  # The run's format has no way to write these calls.
            text = f"{content}\n{json.dumps(calls, ensure_ascii=False)}".strip()
    if reasoning:
        text = f"<think>\n{reasoning}" + (f"\n</think>\n\n{text}" if text or ended else "")
    return Answer(text, ended, reply)
