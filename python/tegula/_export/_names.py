"""The user's text as C: identifiers, literals and comments."""

import ctypes
import os
import re
import unicodedata
from collections.abc import Container

from .. import _native
from .._errors import ArgumentError, here
from .._source import Site

# The keywords of C and C++, and the macros and types that common headers give ordinary names.
_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
    xor xor_eq
    BUFSIZ EOF FILE I INFINITY NAN NULL assert complex errno i386 imaginary linux math_errhandling
    noreturn offsetof stderr stdin stdout unix
"""
_RESERVED = re.compile(
    "|".join(_WORDS.split())
    + r"|\w*_t|(tg|tegula|TG|TEGULA|M|FLT|DBL|LDBL|FP|RTLD|PTHREAD)_(?![KMN]$)\w*"
    + r"|(U?INT\w*|SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC|RAND)_(MIN|MAX|WIDTH|C)"
)
# A function may not take these either: the C library has them as macros, or as headers.
_TAKEN = re.compile(
    r"main|std|va_\w+|is(finite|inf|nan|normal|less|greater|unordered)\w*|fpclassify|signbit"
    r"|alloca|cuda|ctype|dlfcn|endian|features|fenv|limits|locale|malloc|math|memory|pthread|sched"
    r"|std(arg|bool|def|int|io|lib)|strings?|threads|wchar|cu[A-Z]\w*|cuda[A-Z]\w*"
)


def identifier(text: str, taken: Container[str] = ()) -> str:
    """`pair[0]` becomes `pair_0`, `échelle` `echelle`, and `double` `double_`."""
    letters = [c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)]
    spelled = "".join(c if c.isascii() or not c.isalnum() else f"_u{ord(c):04x}_" for c in letters)
    name = "_".join(re.findall("[A-Za-z0-9]+", spelled)) or "unnamed"
    if name[0].isdigit() or (_RESERVED.fullmatch(name) and _RESERVED.fullmatch(f"{name}_")):
        name = f"the_{name}"
    if _RESERVED.fullmatch(name):
        name += "_"
    stem, number = name.rstrip("_"), 1
    while name in taken:
        name = f"{stem}_{(number := number + 1)}"
    return name


def _is_in_c_library(name: str) -> bool:
    """A function of that name would replace the library's, for the whole program."""
    libraries = ctypes.CDLL("libc.so.6"), ctypes.CDLL("libm.so.6")
    return bool(_TAKEN.fullmatch(name)) or any(hasattr(library, name) for library in libraries)


def function_name(given: str | None, python_name: str) -> str:
    name = identifier(python_name if given is None else str(given))
    if _is_in_c_library(name):
        name = f"the_{name}" if _is_in_c_library(f"{name}_") else f"{name}_"
    if given is not None and given != name:
        message = f"a C function cannot be called {given!r}\nhint: call it {name!r}"
        raise here(ArgumentError, message)
    return name


def literal(text: str) -> str:
    return _native.c_string(text.replace("\0", " ").encode(errors="surrogateescape"))


def short_literal(text: str) -> str:
    """For a message, which has no room for more."""
    return literal(text[:400])


def place(site: Site | None) -> str:
    """A literal for the line of a message that names the user's source."""
    return short_literal(f"\n  {os.path.basename(site[0])}:{site[1]}" if site else "")


def comment(text: str) -> str:
    """One line that neither ends a comment, nor starts one, nor joins the next line to it."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", visible).rstrip("\\ ")
