"""The options of the commands that run the reference interpreter."""

from __future__ import annotations

import argparse

from lwcc.cli.declarations.groups import add_key, add_spec


def declare_check(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    about = "also run known answers: lines of Key =, PT = and CT =, a NIST CAVP file, or Wycheproof's JSON"
    parser.add_argument("--vectors", metavar="FILE", help=about)
    parser.epilog = "Without --instance, the tests of every instance in the file are run."


def declare_run(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    add_key(parser)
    parser.add_argument("--decrypt", action="store_true", help="decrypt the block or the message")
    add = parser.add_argument_group("a block").add_argument
    add("--block", metavar="HEX", help="the block's bytes, in memory order")
    add("--tweak", metavar="HEX", help="the tweak, if the cipher has one")
    add("--trace", action="store_true", help="show each value that `encrypt` assigns")
    add = parser.add_argument_group("a message, for an authenticated cipher").add_argument
    add("--nonce", metavar="HEX", help="the nonce's bytes")
    add("--ad", metavar="HEX", help="the associated data; default none")
    add("--message", metavar="HEX", help="the plaintext; or with --decrypt, the ciphertext and then the tag")


def declare_kat(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    about = "a .txt file, or the folder for LWC_AEAD_KAT_<key bits>_<nonce bits>.txt; default build"
    parser.add_argument("-o", "--output", metavar="PATH", default="build", help=about)
