"""The shortcuts that make counting quick change no token and no mask."""

import copy
import json
import pickle
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers, processors

import alignment_datasets as ad
from alignment_datasets.adapters.tokens import counting_masker, layout
from alignment_datasets.adapters.tokens.counting_masker import CountingMasker, QuickEncoder
from alignment_datasets.adapters.tokens.examples import Example
from alignment_datasets.adapters.tokens.masker import Masker
from alignment_datasets.adapters.tokens.rendering import Refusal
from tests.tokens import SHIPPED, SMOLLM2, tokenizer_for

M = ad.Message
PIECES = [
    *" \n\t\r\u00a0\u3000\x00\x04's12.,中文é\u0301😀\u212b",
    *("  ", "the", " answer", "<|im_end|>", "<|", "<think>", "</think>", "/no_think", "assistant\n"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
chats = st.lists(st.tuples(texts, texts), min_size=1, max_size=2).map(
    lambda exchanges: [
        M(*turn) for said in exchanges for turn in zip(("user", "assistant"), said, strict=True)
    ]
)
examples = st.one_of(
    chats.map(lambda chat: Example((), [chat])),
    st.builds(lambda chat, other: Example(chat[:-1], [chat[-1:], [M("assistant", other)]]), chats, texts),
    st.builds(lambda chat, system: Example([M("system", system), *chat[:-1]], []), chats, texts),
)
HELLO = [Example((), [[M("user", "Hello there."), M("assistant", f"The answer is {n}.")]]) for n in range(3)]
WORDS = r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def plainly(results):
    return [
        (result.code, result.reason)
        if isinstance(result, Refusal)
        else (
            result.sides,
            result.prompt_length,
            [(each.ids.tolist(), each.trained.tolist()) for each in result.tokens],
        )
        for result in results
    ]


def variant(name):
    tokenizer = copy.deepcopy(tokenizer_for("qwen2_5"))
    backend = tokenizer.backend_tokenizer
    if name == "split and composed":
        backend.normalizer = normalizers.NFC()
        backend.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(Regex(WORDS), "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
    elif name == "greedy token":
        tokenizer.add_tokens([AddedToken("</think>", lstrip=True, rstrip=True)])
    elif name == "split special tokens":
        tokenizer.split_special_tokens = True
    elif name == "trimmed places":
        backend.post_processor = processors.ByteLevel(trim_offsets=True)
    elif name == "lower case":
        backend.normalizer = normalizers.Lowercase()
    elif name == "word pieces":
        backend.model = models.WordPiece(tokenizer.get_vocab(), unk_token=tokenizer.eos_token)
    return tokenizer


@pytest.mark.parametrize(
    ("name", "is_quick"),
    [
        (SMOLLM2, True),
        ("split and composed", True),
        ("greedy token", True),
        ("split special tokens", True),
        ("trimmed places", False),
        ("lower case", False),
        ("word pieces", False),
    ],
)
def test_counting_gives_the_ids_and_masks_of_the_models_own_tokenizer(name, is_quick):
    tokenizer = tokenizer_for(name) if name == SMOLLM2 else variant(name)
    own, counting = Masker(tokenizer), CountingMasker(tokenizer)

    @given(st.lists(examples, max_size=4))
    def agree(rows):
        assert plainly(counting([*HELLO, *rows])) == plainly(own([*HELLO, *rows]))

    agree()
    assert (counting._quick is not None) == is_quick


def test_on_public_text_the_models_own_tokenizer_only_checks(shared, monkeypatch):
    files = [shared / f"llamafactory/alpaca_{language}_demo.json" for language in ("en", "zh")]
    rows = [
        Example((), [[M("user", row["instruction"] + row["input"]), M("assistant", row["output"])]])
        for file in files
        for row in json.loads(file.read_bytes())
    ]
    tokenizer, slowly, encode = tokenizer_for(SMOLLM2), [], counting_masker.encode
    monkeypatch.setattr(counting_masker, "encode", lambda t, texts: slowly.extend(texts) or encode(t, texts))
    assert plainly(CountingMasker(tokenizer)(rows)) == plainly(Masker(tokenizer)(rows))
    assert 0 < len(set(slowly)) < len(rows) / 20


def test_a_group_in_which_the_two_differ_goes_to_the_models_own_tokenizer(monkeypatch):
    tokenizer = tokenizer_for("qwen2_5")
    counting, call = CountingMasker(tokenizer), QuickEncoder.__call__
    assert counting._quick

    def swapped(self, texts):
        found = call(self, texts)
        return dict(zip(found, reversed(found.values()), strict=True))

    monkeypatch.setattr(QuickEncoder, "__call__", swapped)
    assert plainly(counting(HELLO)) == plainly(Masker(tokenizer)(HELLO))


def test_counting_needs_no_second_tokenizer_and_pickles_without_it(monkeypatch):
    counting = CountingMasker(tokenizer_for("qwen2_5"))
    expected = plainly(counting(HELLO))
    monkeypatch.setitem(sys.modules, "fastokens", None)
    again = pickle.loads(pickle.dumps(counting))
    assert plainly(again(HELLO)) == expected and again._quick is None


@pytest.mark.parametrize(
    "template",
    [
        pytest.param(name, marks=[] if name in ("qwen2_5", "qwen3", "llama3_1") else [pytest.mark.heavy])
        for name in SHIPPED
    ],
)
def test_turns_lie_where_a_marked_rendering_finds_them(template):
    masker = Masker(tokenizer_for(template))

    @given(st.lists(examples, max_size=3))
    def agree(rows):
        found = plainly(masker(rows))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(layout, "is_only_text", lambda _: False)
            assert found == [plainly(masker([row]))[0] for row in rows]

    agree()


def test_a_conversation_of_plain_turns_is_rendered_once(monkeypatch):
    masker = Masker(tokenizer_for("qwen2_5"))
    expected = plainly(masker(HELLO))
    monkeypatch.setattr(layout, "locate", lambda *_: pytest.fail("rendered again"))
    assert plainly(masker(HELLO)) == expected
