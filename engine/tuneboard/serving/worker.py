"""The process behind the page's chat. It gives up its device when it has long been idle, or when a run is waiting."""

import queue
import time
from typing import TYPE_CHECKING

from tuneboard.config.inference_options import Sampling
from tuneboard.importing import heavy_imports
from tuneboard.launch.child import Event, Parent, work_for_parent
from tuneboard.launch.devices import lease_device, waiting_for
from tuneboard.messages import ExplainedError, Message
from tuneboard.runs.trained import Trained

if TYPE_CHECKING:
    from tuneboard.serving.chat_model import ChatModel

_POLL_SECONDS = 1.0


def _work(parent: Parent) -> None:
    start = parent.requests.get()
    trained = Trained.from_json(start["trained"])
    devices = start["devices"] or trained.settings.devices
    with lease_device(devices, "dashboard", trained.name) as device:
        with heavy_imports():  # The lease decides which GPU is visible, so torch is imported only now.
            from tuneboard.serving.chat_model import ChatModel

        model = ChatModel(trained, devices)
        parent.tell(loaded_on=model.device.type, system=model.system)
        while True:
            request = _next_request(parent, device, start["idle_seconds"])
            if isinstance(request, Message):
                parent.tell(leaving=request.to_json())
                return
            if "chats" in request:  # Anything else is a Stop that came too late.
                _answer(parent, model, request)


def _next_request(parent: Parent, device: str, idle_seconds: float) -> Event | Message:
    """Wait for the next request and return it, or return a message that says why the process should end."""
    deadline = time.monotonic() + idle_seconds
    was_waiting = None
    while time.monotonic() < deadline:
        try:
            return parent.requests.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            waiting = waiting_for(device)
        # A run that is seen only once may just be on its way to another GPU.
        if waiting and waiting == was_waiting:
            return Message("chat.gave_way", name=waiting.name)
        was_waiting = waiting
    return Message("chat.was_idle", minutes=round(idle_seconds / 60))


def _answer(parent: Parent, model: "ChatModel", request: Event) -> None:
    """Stream an answer to each side's chat, and then report that the request is done."""
    from tuneboard.data.media.preview import previews

    def is_stopped() -> bool:
        return not parent.requests.empty()  # Only a Stop can arrive during an answer.

    def stream(side: str, prompt: list[int]) -> None:
        sampling = Sampling(**request["sampling"])
        answer = model.answer(prompt, sampling, lambda text: parent.tell(side=side, text=text), is_stopped, side)
        parent.tell(side=side, ending=answer.finish_reason)

    try:
        prompts = {side: model.prompt(chat) for side, chat in request["chats"].items()}
        first_side, first_chat = next(iter(request["chats"].items()))
        attachments = len(first_chat[-1].get("media", ()))
        if attachments:
            parent.tell(pictures=previews(prompts[first_side].pictures[-attachments:]))
        for side, prompt in prompts.items():
            stream(side, prompt)
    except ExplainedError as error:
        parent.tell(answered=error.message.to_json())
    else:
        parent.tell(answered=None)


if __name__ == "__main__":
    work_for_parent(_work)
