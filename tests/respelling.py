"""Other ways to write the steps of a random spec, as a C programmer or a textbook would. Each keeps the meaning."""

from lwcc.compiler.circuits.truth import algebraic_form, columns, set_bits


class AsWritten:
    """Each method gives the expression for one step. `declare` adds a declaration, and returns its name."""

    def __init__(self, declare):
        self.declare = declare

    def box(self, entries, inputs, outputs, of_array):
        return self.declare("sbox", f": u{inputs} -> u{outputs} = {entries}")

    def matrix(self, rows, of_array):
        return self.declare("const", f" = matrix([{', '.join(f'{row} as u{len(rows)}' for row in rows)}])")

    def field_matrix(self, rows, modulus):
        return self.declare("const", f" = matrix({rows}, {modulus})")

    def permuted(self, word, order):
        return f"permute({word}, {self.declare('const', f' = {order}')})"

    def rotated(self, word, width, amount):
        return f"({word} <<< {amount})"

    def combined(self, a, operator, b, width):
        return f"{a} {operator} {b}"


class Respelt(AsWritten):
    def __init__(self, declare, dice):
        super().__init__(declare)
        self.dice = dice

    def function(self, argument, lines, of_array=False):
        name = self.declare("fn", "\n".join([f"(x: {argument}) {{", *lines, "}"]))
        return self.declare("fn", f"(a) {{ return [{name}(x) for x in a] }}") if of_array else name

    def box(self, entries, inputs, outputs, of_array):
        shift = self.dice.randrange(8)

        def wide_table():
            table = self.declare("const", f": u16[{len(entries)}] = {[entry << shift for entry in entries]}")
            return [f"return {table}[x][{shift}..{shift + outputs}]"]

        def formula():
            def term(monomial):
                return "(" + (" & ".join(f"x[{at}]" for at in set_bits(monomial)) or "1 as u1") + ")"

            forms = (set_bits(algebraic_form(column, inputs)) for column in columns(entries, outputs))
            return [f"return [{', '.join(' ^ '.join(map(term, form)) or '0 as u1' for form in forms)}] as u{outputs}"]

        is_small_permutation = inputs <= 4 and sorted(entries) == list(range(1 << inputs))
        way = self.dice.choice([None, wide_table, formula if is_small_permutation else None])
        return self.function(f"u{inputs}", way(), of_array) if way else super().box(entries, inputs, outputs, of_array)

    def matrix(self, rows, of_array):
        size = len(rows)
        word, by_column = f"u{size}", list(columns(rows, size))

        def summed(term, count):
            return [f"let y: {word} = 0", f"for i in reverse(0..{count}) {{ y ^= {term} }}", "return y"]

        def parities():
            bits = [f"let t = x & {rows}[i]", "let p = t[0]", f"for j in 1..{size} {{ p ^= t[j] }}"]
            body = "\n".join([*bits, f"y |= (p as {word}) << i"])
            return [f"let y: {word} = 0", f"for i in 0..{size} {{\n{body}\n}}", "return y"]

        def nibble_tables():
            def image(value):
                return sum(((row & value).bit_count() & 1) << at for at, row in enumerate(rows))

            images = [[image(value << at) for value in range(16)] for at in range(0, size, 4)]
            tables = self.declare("const", f": {word}[{len(images)}][16] = {images}")
            return summed(f"{tables}[i][((x as u{size + 4}) >> (4 * i)) & 15]", len(images))

        ways = [
            lambda: summed(f"{by_column}[i] & -((x >> i) & 1)", size),
            lambda: summed(f"((x >> i) & 1) * {by_column}[i]", size),
            parities,
            nibble_tables,
        ]
        return self.function(word, self.dice.choice(ways)(), of_array)

    def field_matrix(self, rows, modulus):
        cell, height = modulus.bit_length() - 1, len(rows)
        double = self.function(f"u{cell}", [f"return (x << 1) ^ ((x >> {cell - 1}) * {modulus % (1 << cell)})"])

        def product(at, factor):
            if by_doubling:
                return " ^ ".join(f"{double}(" * power + f"x[{at}]" + ")" * power for power in set_bits(factor))
            return f"gf_mul(x[{at}], {factor}, {modulus})"

        by_doubling = self.dice.random() < 0.5
        sums = (" ^ ".join(product(at, factor) for at, factor in enumerate(row) if factor) for row in rows)
        return self.function(f"u{cell}[{height}]", [f"return [{', '.join(sums)}]"], of_array=True)

    def permuted(self, word, order):
        places, size = self.declare("const", f" = {order}"), len(order)
        step = f"y {self.dice.choice('|^+')}= ((x >> i) & 1) << {places}[i]"
        lines = [f"let y: u{size} = 0", f"for i in 0..{size} {{ {step} }}", "return y"]
        return f"{self.function(f'u{size}', lines)}({word})" if size <= 64 else super().permuted(word, order)

    def rotated(self, word, width, amount):
        wide = f"({word} as u{width + self.dice.choice([0, 8, width])})"
        return f"(({wide} << {amount}) {self.dice.choice('|^+')} ({wide} >> {width - amount}))[0..{width}]"

    def combined(self, a, operator, b, width):
        wide = f"u{width + self.dice.choice([1, 8, width])}"
        return f"((({a} as {wide}) {operator} ({b} as {wide})) & {(1 << width) - 1})[0..{width}]"
