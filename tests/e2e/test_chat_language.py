"""Small templates, each rendered by the program and by transformers."""

import json
from pathlib import Path

import pytest
from conftest import Treadle
from transformers.utils.chat_template_utils import render_jinja_template

MESSAGES = [
    {"role": "system", "content": "  Be kind.\n"},
    {"role": "user", "content": 'Größe: 3 歪🦙, it\'s "so" <b>\n\n\tnext\\line\x7f\u00a0'},
    {"role": "user", "content": "a,b,,c", "data": {"z": [1, 2.0, None], "a": {"items": True}, "e": {}, "f": 1e-7}},
]
NAMES = "{% set text = messages[1].content %}{% set data = messages[2].data %}"

EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 7 // 2, -7 // 2, -7 % 3, 7 % -3, 2 ** 3 ** 2, 2 ** -1, 7.5 // 2, -7.5 % 2, -2 ** 2, true + 1
1e3, 1_000, 0x1F, 0b11, 0o17, 1.5e-7, 1e16, 123456789012345.0, 0.1 + 0.2, 1 / 3, 10 / 5
1 < 2 < 3, 3 > 2 > 2, 1 == 1.0 == true, 'a' < 'b', [1, 2] < [1, 3], (1,) == [1], none == none, 2 >= 2, 1 != 1
0 or '' or [] or 'x', 1 and 0, not 1 == 2, none or none, 'a' if 0 else 'b' if 0 else 'c', ('x' if 0) is undefined
'a' ~ 1 ~ none ~ nothing ~ [1, 'b'], 'ab' * 2, 2 * [0], [1] + [2], (1, 2) + (3,), 'a' 'b', 1 ~ 2 * 3
'b' in 'abc', 1 in [true], 'z' in data, 'q' not in data, 1 in nothing, '' in '', 'a' in data.keys()
'\x41\u00e9\U0001F999\101\q\'\\', "'", '"', '\'"', {'a': {'b': ()}}, {1: 2, 1.0: 3}, (1,), [nothing]
text, data, messages[0], messages.0.role, data.z.1, data['a']['items'], data.z[-1], data.z[3], data.nothing
text[0], text[-3], text[2:5], text[9:11], text[::-1], text[-4:], text[5:2], text[1:12:3], text[99:], text[:-99]
data.z[::-1], data.z[1:], data.z[-2::-1], data.z[:1:-1], data.z[none:2], (1, 2, 3)[::2], data.z[5:0:-2]
text.upper(), text.lower(), text.title(), text.capitalize(), text.swapcase(), text|title, 'ΟΔΟΣ Σ'.lower()
text.strip(), text.strip('Gr\u00a0'), text.lstrip('rG'), text.rstrip(none), messages[0].content|trim, 'xax'|trim('x')
text.split(), text.split(' '), text.split(none, 2), text.rsplit(none, 1), 'aaa'.rsplit('aa'), ''.split(), ''.split(',')
'a,b,,c'.split(',', 1), 'a,b,,c'.rsplit(',', maxsplit=2), 'a\r\nb\rc\n'.splitlines(), text.splitlines(true)
text.replace('e', 'ee'), text.replace('e', '', 1), 'aé'.replace('', '-'), 'ab'.replace('', '-', 2), 121|replace(1, 3)
text.find('🦙'), text.rfind('e'), text.find('e', 5), text.find('e', -5), text.find('?'), text.index(':')
text.count('e'), text.startswith(('x', 'Gr')), text.endswith('e', 0, 5), 'ab'.removeprefix('a'), 'ab'.removesuffix('a')
'a=b=c'.partition('='), 'a=b=c'.rpartition('='), 'a'.partition('='), 'a'.rpartition('='), '-'.join('abc')
'12'.isdigit(), ''.isdigit(), 'é'.isalpha(), 'a1'.isalnum(), ' \n'.isspace(), 'a1'.islower(), '1'.isupper()
'é'.center(4, '*'), 'ab'.center(5), 'a'.ljust(3), 'a'.rjust(3, '0'), '-5'.zfill(4), 'a'|center(6)
'%s and %r, %d%% %5.2f %03d %-4s| %x' % ('é', 'b', 3.9, 2, 7, 'ab', 255), '%(a)s' % {'a': 1}, '%s'|format([1])
'{} {{x}} {}'.format(1, 'é'), '{1}{0}{a!r}'.format('p', 'q', a='r'), '{:>4}|{:.2f}|{:03d}'.format('é', 1, 5)
data|tojson, data|tojson(indent=2), text|tojson, text|tojson(ensure_ascii=true), {1: none, none: ()}|tojson
data|tojson(sort_keys=true, separators=(',', ':')), [[]]|tojson(indent='\t'), [1, 2]|tojson(indent=0)
"it's" + '<'|safe + '"', text|e, '<'|e|e, '<'|e|forceescape, '<'|safe ~ '<', ('<'|safe|trim) + '&', 'a'|safe is escaped
data.get('z'), data.get('q'), data.get('q', 1), data.items()|list, data.values()|list, data|items|list, data|list
data|dictsort, {'b': 1, 'A': 2, 'c': 0}|dictsort(by='value', reverse=true), data|length, nothing|items|list
data.items is callable, data.a.items is callable, data['items'] is defined, data.pop is defined, data|attr('z')
messages|map(attribute='role')|join(', '), messages[2:]|map(attribute='data.z.0')|list
messages|map(attribute='data', default=0)|first, ['a ', 1]|map('trim')|list, ['ab']|map('replace', 'a', 'c')|list
messages|selectattr('role', 'equalto', 'user')|list|length, messages|rejectattr('data', 'defined')|list
messages|selectattr('role', 'in', ['system'])|first, [0, 1, '', 'a']|select|list, range(9)|reject('odd')|list
'yes' if []|select else 'no', []|first, []|last, 'ab'|first, 'ab'|last, data|last, [1, 2]|reverse|list, 'aé'|reverse
none|select|list, ['b', 'A', 'a']|sort, ['b', 'A']|sort(reverse=true)
messages|sort(attribute='role,content')|map(attribute='content')|list
['b', 'B', 'a']|unique|list, [3, 1, 2]|min, ['a', 'B']|max, [1, 2.5]|sum, [[1], [2]]|sum(start=[]), []|max
range(5)|batch(2)|list, range(5)|batch(2, 0)|list, range(5)|slice(3)|list, range(5)|slice(3, 0)|list
messages|groupby('role')|map('first')|list, messages|join('|', attribute='role'), [1, none]|join, [1, 2, 1].count(1)
nothing|default('x'), none|default('x'), ''|d('x', true), nothing|length, nothing|string, none|string, nothing|trim
'3'|int, ' 3.9 '|int, 'x'|int(7), none|int, -3.9|int, 'ff'|int(base=16), '1e2'|float, 'x'|float, true|int, -3|abs
2.5|round, 2.675|round(2), 3|round, 2.1|round(0, 'ceil'), 1250|round(-2), 'one two_2, é'|wordcount
'a\n\nb\n'|indent, 'a\n\nb'|indent(2, true), 'a\n\nb'|indent('>', blank=true), 'one two three'|truncate(9, leeway=0)
1 is number, true is number, true is integer, 1.0 is float, none is none, 'a' is sequence, data is sequence, 1 is true
data is mapping, data is iterable, 1 is iterable, none is iterable, nothing is iterable, 'a' is not string, 0 is false
6 is divisibleby 3, 3 is odd, 3 is even, 1 is in [1], 1 is sameas true, none is sameas none, 'a' is lower, 2 is gt(1)
range(3)|list, range(5, 0, -2)|list, dict(a=1), dict([('a', 1)], b=2), dict(data.a, **{'c': 1}), range(*[1, 3])|list
strftime_now('%Y')|length, tools, documents, add_generation_prompt, 'trim' is filter, 'x' is test
""".strip().splitlines()

STATEMENTS = [
    "a\n  {% if 1 %}\n  b\n  {% endif %}\n c {% if 1 %} d{% endif %}\n\n",
    "a \n {%- if 1 -%} \n b {{- 1 -}} \n {#- c -#} d\n  {%+ endif +%}\ne\n  {# c #}\n  {{ 1 }}\nf\r\n\rg{ }{",
    "{% if 1 %}\n  {% if 1 %}  {% endif %}{{ '\n' }}  {% endif %}{#-#} x",
    "  {% raw %}\n {{ a }} {% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
    "{{ {'a': {'b': 1}} }}{{ '}}' }}{% set x = '%}' %}{{ x }}{{ 1, }}{% print 2 %}",
    "{% for x in [0, 1, 2] %}{% if x == 0: %}a{% elif x == 1 %}b{% else %}c{% endif %}{% endfor %}",
    "{% for x in 'abc' if x != 'b' %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last,"
    " loop.length, loop.previtem, loop.nextitem, loop.cycle(1, 2), loop.changed(x > 'z') }}{% endfor %}",
    "{% for a, (b, c) in [(1, 'xy')] %}{{ a, b, c }}{% endfor %}{% for x in nothing %}{% else %}none{% endfor %}",
    "{% for x in range(9) %}{% if x is odd %}{% continue %}{% elif x > 4 %}{% break %}{% endif %}{{ x }}{% endfor %}",
    "{% for x in [1] %}{% break %}{% else %}else{% endfor %}",
    "{% for x in [[1, [2]], 3] recursive %}{{ loop.depth }}{{ loop(x) if x is iterable else x }}{% endfor %}",
    "{% for x in 'ab' %}{% set outer = loop %}{% for y in 'c' %}{{ outer.index }}{% endfor %}{% endfor %}",
    "{% set n = 0 %}{% for x in 'ab' %}{{ n }}{% set n = n + 1 %}{{ n }}{% endfor %}{{ n }}{{ x }}",
    "{% set ns = namespace({'a': 1}, n=0) %}{% for x in 'ab' %}{% set ns.n = ns.n + ns['a'] %}{% endfor %}{{ ns.n }}",
    "{% set a, b = 1, 2 %}{% set c | upper | trim %} x{{ a }}{% set b = 3 %} {% endset %}{{ c, b }}",
    "{% filter upper %}a{{ 'b' }}{% endfilter %}{% with a = 1, b = 2 %}{{ a + b }}{% endwith %}{{ a }}",
    "{% generation %}\na{% set x = 1 %}{% endgeneration %}{{ x }}",
    "{% macro f(a, b=a + 1, c=none) %}{{ a, b, c, late }}{% endmacro %}{% set late = 1 %}{{ f(1) + f(c=2, a=3) }}",
    "{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{{ x }}{% endmacro %}{% for x in 'a' %}{{ f(40) }}{% endfor %}",
    "{% macro f(a) %}{{ a is defined, varargs, kwargs }}{% endmacro %}{{ f() }}{{ f(1, 2, k=3) }}",
    "{% macro f(a) %}<{{ caller(a) }}>{% endmacro %}{% call(x) f(1) %}{{ x }}{% endcall %}",
    "{% set j = joiner('-') %}{% set c = cycler(1, 2) %}{% for x in 'abc' %}{{ j() }}{{ c.next() }}{% endfor %}",
    "{% set g = [1, 2, 3]|select %}{{ g|first }}{{ g|list }}{{ g|list }}{% if 0 %}{{ 1|absent }}{% endif %}",
]

FAULTS = [
    *(f"{{{{ {expression} }}}}" for expression in ["nothing.a", "nothing + 1", "nothing()", "'a' + 1", "'a' + none"]),
    *(f"{{{{ {expression} }}}}" for expression in ["1 / 0", "1 < 'a'", "1 in 'a'", "'a' in none", "none|length"]),
    *(f"{{{{ {expression} }}}}" for expression in ["[1].append(2)", "data.update({})", "nothing|tojson", "1|absent"]),
    *(f"{{{{ {expression} }}}}" for expression in ["[1]|select|length", "range(100001)", "'%s %s' % 1", "tools[1:]"]),
    *["{{ raise_exception('no') }}", "{{ 1 + }}", "{{ 'a }}", "{{ (1 }}", "{{ 1", "{# a", "{{ a b }}", "{{ a ? b }}"],
    *["{% if 1 %}", "{% endif %}", "{% break %}", "{% do 1 %}", "{% set data.a = 1 %}", "{% set a, b = [1] %}"],
    *["{% for x in none %}{% endfor %}", "{% for x in 'a' %}{% endif %}", "{% macro f() %}{% endmacro %}{{ f(1) }}"],
    *["{% macro f() %}{% endmacro %}{{ f(a=1) }}", "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"],
]


def theirs(source: str) -> str:
    return render_jinja_template([MESSAGES], chat_template=NAMES + source, add_generation_prompt=True)[0][0]


def arguments_for(source: str, folder: Path) -> list[object]:
    (folder / "template.jinja").write_bytes((NAMES + source).encode())
    conversation = ["--chat", "-p", json.dumps(MESSAGES), "--chat-template", folder / "template.jinja"]
    return ["tokenize", "--tokenizer", "bytes", *conversation]


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@pytest.mark.parametrize("source", [f"{{{{ {line} }}}}" for line in EXPRESSIONS] + STATEMENTS)
def test_renders_as_transformers_does(treadle: Treadle, tmp_path: Path, source: str) -> None:
    assert treadle.json(*arguments_for(source, tmp_path))["text"] == theirs(source)


@pytest.mark.parametrize("source", FAULTS)
def test_fails_where_transformers_does(treadle: Treadle, tmp_path: Path, source: str) -> None:
    with pytest.raises(Exception, match=r"."):
        theirs(source)
    assert "the chat template, line 2: " in treadle.error(*arguments_for("\n" + source, tmp_path))
