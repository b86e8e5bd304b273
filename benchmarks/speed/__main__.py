from comparison import compare, parse

compare([parse()])
