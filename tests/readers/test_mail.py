import base64
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_llm import LLMWarning, PromptError, read
from jupyter_llm.readers import mail, mbox
from jupyter_llm.readers.reading import Reading
from support.documents import pages

PHOTO = "Content-Type: image/png\nContent-Disposition: inline; filename*=utf-8''%C3%A4.png\n\nxx"
SEPARATOR = "From a@example.org Mon Jan  1 10:00:00 2024\n"


def text(body, kind="plain"):
    return f"Content-Type: text/{kind}\n\n{body}"


def multipart(kind, *parts):
    inner = "".join(f"--{kind}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary={kind}\n\n{inner}--{kind}--\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("source", "shown", "left_out"),
    [
        (text("It\x92s 5 \x80", "plain; charset=iso-8859-1"), "It’s 5 €", ""),
        (text("GrÃ¼n", "plain; charset=unknown-8bit"), "Grün", ""),
        ("Subject: =?utf-8?q?Gr=C3?=\n =?utf-8?b?vG4=?= =?iso-8859-1?q?_=80?= 5", "Subject: Grün € 5", ""),
        ("From: JÃ¼rgen <j@\nDate: soon\nTo: a@b.c\nTo: d@e.f", "From: Jürgen <j@\nTo: a@b.c, d@e.f\nDate: soon", ""),
        (multipart("alternative", text("Use HTML."), text("<p>It ships.", "html")), "It ships.", ""),
        (multipart("alternative", text("It ships."), text("<p>", "html")), "It ships.", ""),
        (multipart("alternative", text("Re: re"), text("<div>" * 999, "html")), "Re: re", ""),
        (multipart("alternative", text("Meet."), text("BEGIN", "calendar")), "Meet.", "1 attachment (text/calendar)"),
        (multipart("mixed", text("See:"), PHOTO, text("I cancel.")), "See:\n\nI cancel.", "1 attachment (ä.png)"),
        (
            multipart("alternative", text("A"), multipart("mixed", text("B", "html"), PHOTO)),
            "B",
            "1 attachment (ä.png)",
        ),
        (text("One \nline\n> Old \n> one\n-- \nAnn", "plain; format=flowed"), "One line\n> Old one\n-- \nAnn", ""),
        (text("Lo \nng", "plain; format=flowed; delsp=yes"), "Long", ""),
        (
            multipart("mixed", text("FYI"), "Content-Type: message/rfc822\n\nSubject: Old\n\nPaid."),
            "FYI\n\nForwarded message:\nSubject: Old\n\nPaid.",
            "",
        ),
        (
            f"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n{base64.b64encode(b'To: a').decode()}",
            "Forwarded message:\nTo: a",
            "",
        ),
        (multipart("signed", text("Agreed."), "Content-Type: application/pgp-signature\n\nxx"), "Agreed.", ""),
        ("Content-Type: application/pkcs7-mime\n\nMIAG", "", "1 encrypted or sealed message"),
        (multipart("encrypted", text("Version: 1")), "", "1 encrypted or sealed message"),
        (text("-----BEGIN PGP MESSAGE-----\nhQ"), "", "1 encrypted or sealed message"),
        ("Content-Type: multipart/alternative; boundary=lost\n\nStill here.", "Still here.", ""),
        (text("<p hidden>Teaser</p>Hi<footer>Ann</footer>", "html"), "Hi\n\nAnn", "1 hidden element"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mail_reads_as_a_mail_program_shows_it(tmp_path, source, shown, left_out, line_end):
    (tmp_path / "a.eml").write_bytes(source.replace("\n", line_end).encode("latin-1"))
    reading = Reading()
    assert mail.read(tmp_path / "a.eml", reading)[0].text == shown
    assert reading.omissions("a").removeprefix("Left out of a: ").partition(". ")[0] == left_out


@settings(max_examples=40)
@given(st.text("aZ ü€東?=_", min_size=1, max_size=120).map(lambda words: "é" + " ".join(words.split())))
def test_any_subject_comes_back_and_is_the_title(tmp_path_factory, subject):
    message, file = EmailMessage(), tmp_path_factory.getbasetemp() / "subject.eml"
    message["Subject"] = subject
    file.write_bytes(bytes(message))
    (title,) = mail.read(file, Reading())[0].headings
    assert title.replace(" ", "") == subject.replace(" ", "")  # Python's own folding may add or lose a space.


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_mailbox_has_a_page_for_each_message_and_survives_a_damaged_one(tmp_path, line_end):
    messages = [
        "Subject: One\n\nHi.\n\nFrom Mon Jan 5 10:00 on.\n>From me",
        "Content-Type: message/rfc822\n\n" * 2000,
        "Subject: Gone\nX-Mozilla-Status: 0009\n\nOld.",
        "Subject: Four\n\nBye.",
    ]
    file = tmp_path / "a.mbox"
    file.write_bytes("".join(f"{SEPARATOR}{each}\n\n" for each in messages).replace("\n", line_end).encode())
    with pytest.warns(LLMWarning, match=r"1 damaged message \(2\); 1 deleted message\."):
        assert pages(file) == [
            (1, "Subject: One\n\nHi.\n\nFrom Mon Jan 5 10:00 on.\nFrom me"),
            (4, "Subject: Four\n\nBye."),
        ]
    assert [part.headings for part in mbox.read(file, Reading(hidden=True))] == [("One",), ("Gone",), ("Four",)]


def test_what_is_no_mailbox_is_refused(tmp_path):
    (tmp_path / "a.mbox").write_text("Subject: One\n\nHi.")
    with pytest.raises(PromptError, match="is no mailbox"):
        read(tmp_path / "a.mbox")
