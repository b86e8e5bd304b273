"""Writes the ticket example's two files: `python -m tuneboard.example.make_tickets`. The wording is model-written.

The held-out rows use complaints, products and order numbers that the training rows never do.
"""

import json
import random
from pathlib import Path

SYSTEM = "Turn the message into JSON with the keys issue (late, broken, wrong, refund or cancel), item and order."
#: For each issue, the complaints for training and then those that are held out.
COMPLAINTS = {
    "late": (
        [
            "my {item} still hasn't arrived",
            "I have been waiting two weeks for the {item}",
            "where is my {item}?",
            "the {item} was due on Monday and is not here",
            "tracking for the {item} has not moved in days",
            "no sign of the {item} yet",
            "delivery of my {item} is delayed again",
            "when will the {item} finally get here?",
            "the courier never showed up with my {item}",
        ],
        [
            "I am still waiting for my {item} to turn up",
            "the {item} should have been here by now",
            "why is my {item} taking so long?",
        ],
    ),
    "broken": (
        [
            "the {item} arrived cracked",
            "my {item} stopped working after a day",
            "there is a big dent in the {item}",
            "the {item} was in pieces when I opened the box",
            "my new {item} is faulty",
            "the {item} got damaged in the post",
            "a part snapped off the {item}",
            "the {item} came badly scratched",
            "I unpacked the {item} and it does not work",
        ],
        [
            "the {item} fell apart the first time I used it",
            "my {item} showed up smashed",
            "the {item} you sent is defective",
        ],
    ),
    "wrong": (
        [
            "you sent the wrong {item}",
            "the {item} is not the colour I picked",
            "I got a different {item} from the one I ordered",
            "my {item} came in the wrong size",
            "this is not the {item} shown on your site",
            "I asked for a large {item} and got a small one",
            "the {item} in the box is another model",
            "there was a mix-up and I have someone else's {item}",
            "I chose a red {item} but received a blue one",
        ],
        [
            "the {item} I received is a different brand",
            "I wanted the black {item}, but this one is white",
            "that is not the {item} I chose",
        ],
    ),
    "refund": (
        [
            "I want my money back for the {item}",
            "please refund the {item}",
            "can I return the {item} and be repaid?",
            "I sent the {item} back, so please credit my card",
            "how do I get a refund on my {item}?",
            "you charged me twice for the {item}, so pay one back",
            "I would like to be reimbursed for the {item}",
            "give me back what I paid for the {item}",
            "I am returning the {item} for a full refund",
        ],
        [
            "could you put the money for the {item} back in my account?",
            "I expect a refund for that {item}",
            "kindly repay me for the {item}",
        ],
    ),
    "cancel": (
        [
            "please cancel the {item}",
            "do not ship the {item}, I changed my mind",
            "I ordered the {item} by mistake, so stop it",
            "can you call off my {item} purchase?",
            "I no longer need the {item}, don't send it",
            "take the {item} off my order before it ships",
            "is it too late to cancel my {item}?",
            "I found the {item} elsewhere, so drop it",
            "stop the {item} from being sent out",
        ],
        [
            "I'd like to cancel the {item} I just bought",
            "please don't dispatch the {item} after all",
            "I changed my mind about the {item}, stop the shipment",
        ],
    ),
}
ITEMS = (
    "kettle,lamp,backpack,keyboard,toaster,desk chair,mirror,blender,tent,monitor,jacket,coffee maker,printer,helmet,"
    "vase,speaker,watch,frying pan,suitcase,drill,camera,bookshelf,hair dryer,umbrella,phone case,guitar",
    "heater,teapot,scooter,table fan,microwave,clock,tablet,water filter",
)
REFERENCES = [
    "Order {order}.",
    "It's order #{order}.",
    "Ref {order}.",
    "My order number is {order}.",
    "(order {order})",
]
GREETINGS = ["", "", "Hi, ", "Hello, ", "Good morning, ", "Hey team, ", "Sorry to bother you, but "]
CLOSINGS = ["", "", "", " Thanks.", " Please help!", " Regards, a customer"]
FILES = {"support_tickets.jsonl": 360, "support_tickets_held_out.jsonl": 45}


def make_files() -> dict[str, str]:
    """Return each file's content by its name."""
    rng = random.Random(0)
    orders = iter(rng.sample(range(1000, 10000), sum(FILES.values())))
    contents = {}
    for split, (name, rows) in enumerate(FILES.items()):
        complaints = [(issue, text) for issue, splits in COMPLAINTS.items() for text in splits[split]]
        tickets = [_ticket(*complaints[row % len(complaints)], ITEMS[split], next(orders), rng) for row in range(rows)]
        rng.shuffle(tickets)
        contents[name] = "".join(json.dumps(ticket) + "\n" for ticket in tickets)
    return contents


def _ticket(issue: str, complaint: str, items: str, number: int, rng: random.Random) -> dict[str, str]:
    item = rng.choice(items.split(","))
    order = number if rng.random() < 0.8 else None
    sentence = rng.choice(GREETINGS) + complaint.format(item=item)
    parts = [sentence[0].upper() + sentence[1:] + ("" if sentence.endswith("?") else ".")]
    if order:
        parts.insert(rng.choice([0, 1, 1]), rng.choice(REFERENCES).format(order=order))
    answer = json.dumps({"issue": issue, "item": item, "order": order})
    return {"system": SYSTEM, "instruction": " ".join(parts) + rng.choice(CLOSINGS), "output": answer}


if __name__ == "__main__":
    for file_name, content in make_files().items():
        Path(__file__).with_name(file_name).write_text(content, encoding="utf-8", newline="\n")
