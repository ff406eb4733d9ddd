#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>

#include "data/document_cutter.h"
#include "data/fixture.h"
#include "data/table_row.h"
#include "data/text_sample.h"

namespace treadle::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;

std::string repeated(std::string_view text, int times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

Strings cut(std::string_view text, size_t block_bytes, size_t part_bytes) {
  Strings documents;
  DocumentCutter cutter({{"[CLR]", "<|e|>", "--\n--"}, valid_utf8_prefix, part_bytes}, [&](const DocumentPart& part) {
    RC_ASSERT(valid_utf8_prefix(part.text) == part.text.size());
    if (part.first) documents.emplace_back();
    documents.back() += part.text;
    if (part.last) documents.back() += '$';
  });
  for (size_t at = 0; at < text.size(); at += block_bytes) cutter.add(text.substr(at, block_bytes));
  cutter.finish();
  std::erase_if(documents, [](const std::string& document) {  // White space longer than a part is a document.
    return document.find_first_not_of(kWhiteSpace) == document.size() - 1;
  });
  return documents;
}

RC_GTEST_PROP(DocumentCutter, BlockBordersChangeNothing, ()) {
  const Strings atoms = {"a", " ", "é", "🦙", "\r", "\n", "\r\n", "[CLR]", "[CL", "R]", "<|e|>", "<|", "--"};
  std::string text;
  for (const std::string& atom : *rc::gen::container<Strings>(rc::gen::elementOf(atoms))) text += atom;
  const Strings expected = cut(text, 1 << 20, 1 << 20);
  for (size_t block = 1; block < 12; ++block) {
    RC_ASSERT(cut(text, block, 1 << 20) == expected);
    RC_ASSERT(cut(text, block, 12 - block) == expected);
  }
}

using TextFiles = DataTest;

TEST_F(TextFiles, SeparatorsEndDocumentsAndAreNeverTokens) {
  EXPECT_EQ(read(file("a.txt", "[CLR]one[CLR][CLR] \n[CLR]two\n<|endoftext|>\n\nthree")), "one$two\n$\nthree$");
  source_options.document_separator = "";
  EXPECT_EQ(read(file("a.txt", "one[CLR]two")), "one[CLR]two$");
}

TEST_F(TextFiles, ByteOrderMarkAndCrlfChangeNothing) {
  EXPECT_EQ(read(file("a.txt", "\xEF\xBB\xBFone\r\ntwo\r\n[CLR]\r\nthree\r\n")), "one\ntwo\n$three\n$");
}

TEST_F(TextFiles, ALongDocumentIsEncodedAsAWhole) {
  tokenizer.leading_space = true;
  const std::string text = repeated("щ歪🦙 a\n", 30'000);
  EXPECT_TRUE(read(file("a.txt", text)) == ' ' + text + '$');
}

TEST_F(TextFiles, OtherEncodingsAreRefusedWithLineAndMend) {
  EXPECT_THAT(reading(file("latin.txt", repeated(std::string(3000, 'a') + '\n', 36) + "caf\xE9 au lait")),
              AllOf(FailsWith("latin.txt, line 37"), FailsWith("iconv")));
  EXPECT_THAT(reading(file("cut.txt", "one\n\xF0\x9F")), FailsWith("cut.txt, line 2"));
  for (const char* name : {"wide.txt", "wide.jsonl", "wide.csv"}) {
    for (const std::string& text : {"\xFF\xFE{\0}\0"s, "{\0}\0"s, "\0{\0}"s, "[\0]\0"s}) {
      EXPECT_THAT(reading(file(name, text)), AllOf(FailsWith(name + ", line 1"s), FailsWith("UTF-16")));
    }
  }
}

using JsonFiles = DataTest;

TEST_F(JsonFiles, EveryLayoutGivesTheSameTokens) {
  for (const char* text : {
           "{\"text\": \"a\\nb\"}\n{\"text\": \"é\"}\n",
           "\xEF\xBB\xBF{\"text\": \"a\\nb\"}\r\n\r\n \r\n{\"text\": \"\\u00e9\"}",
           "\xEF\xBB\xBF[\n  {\n    \"text\": \"a\\nb\"\n  },\n  {\"text\": \"é\"}\n]\n",
           R"(["a\nb","é"])",
           "\"a\\nb\"\n\"é\"",
           R"({"meta": {"text": "x"}, "text": "a\nb[CLR]é", "tags": ["y", null, 1.5]})",
       }) {
    EXPECT_EQ(read(file("a.json", text)), "a\nb$é$") << text;
  }
}

TEST_F(JsonFiles, AnotherFieldCanBeChosen) {
  const Path path = file("a.jsonl", R"({"id": 1, "story": "once"})");
  EXPECT_THAT(reading(path), FailsWith("no field \"text\"; choose one of its fields (id, story)"));
  source_options.text_field = "story";
  EXPECT_EQ(read(path), "once$");
}

TEST_F(JsonFiles, RecordsWithNoTextAreCounted) {
  const Corpus data = corpus({file("a.jsonl", R"({"text": ""} {"text": null} {"text": "ab"} " ")")});
  EXPECT_EQ(data.counts(), (DataCounts{.examples = 1, .tokens = 3, .target_tokens = 3, .dropped = 3}));
}

TEST_F(JsonFiles, ABadLineIsNamed) {
  const std::string good = "{\"text\": \"a\"}\n";
  for (const std::string& bad : Strings{R"({"text": "a")", R"({"text": "a)", R"({"text": 5})", R"({"text": ["a"]})",
                                        "{}", "7", "words", "\"\xE9\"", R"("\ud800")", std::string(100'000, '[')}) {
    EXPECT_THAT(reading(file("a.jsonl", repeated(good, 36) + bad + "\n" + good)), FailsWith("a.jsonl, line 37: "));
  }
}

TEST_F(JsonFiles, AnArrayCutAnywhereIsRefused) {
  const std::string text = R"([{"text": "a"}, "b"])";
  for (size_t length = 1; length < text.size(); ++length) {
    EXPECT_THAT(reading(file("a.json", text.substr(0, length))), FailsWith("a.json, line 1: ")) << length;
  }
  EXPECT_THAT(reading(file("a.json", "[\"a\"]\n[\"b\"]")), FailsWith("line 2: more follows"));
}

using Tables = DataTest;

TEST_F(Tables, EveryDialectGivesTheSameTokens) {
  for (const char* text : {
           "id,text\n1,\"a,;\t\n\"\"b\"\"\"\n2,é 5\"\n",
           "\xEF\xBB\xBFText;id\r\n\"a,;\t\r\n\"\"b\"\"\";1\r\n;\r\n\r\n\"é 5\"\"\";2",
           "sep=;\ntext\n\"a,;\t\n\"\"b\"\"\"\né 5\"\n",
           "\n\ttext\r0\t \"a,;\t\n\"\"b\"\"\"\r\ttext\r1\té 5\"\t\t\r",
       }) {
    EXPECT_EQ(read(file("a.csv", text)), "a,;\t\n\"b\"$é 5\"$") << text;
  }
  EXPECT_EQ(read(file("a.tsv", "text\na, b\n")), "a, b$");
  EXPECT_EQ(read(file("a.csv", "id, text\n1, a\n2, \" b\"\n")), "a$ b$");
  EXPECT_EQ(read(file("a.csv", "id,text\n1, a\n")), " a$");
}

RC_GTEST_PROP(TableRow, ReadsBackWhatIsWritten, ()) {
  const Strings atoms = {"a", " ", "é", "\u2028", "\n", "\"", ",", ";", "\\"};
  Strings cells(*rc::gen::inRange(1, 5));
  std::string text;
  for (std::string& cell : cells) {
    std::string escaped;
    for (const std::string& atom : *rc::gen::resize(4, rc::gen::container<Strings>(rc::gen::elementOf(atoms)))) {
      cell += atom;
      escaped += atom == "\"" ? "\"\"" : atom;
    }
    const bool quoted = cell.find_first_of("\n\";") != std::string::npos || *rc::gen::arbitrary<bool>();
    text += (quoted ? '"' + escaped + '"' : cell) + (&cell == &cells.back() ? "\r\n" : ";");
  }
  const TableRow row = parse_table_row(text + "next", ';').value();
  RC_ASSERT(row.cells == cells);
  RC_ASSERT(row.bytes == text.size());
}

TEST_F(Tables, ABadRowIsNamed) {
  const std::string good = "id,text\n" + repeated("1,\"a\nb\"\n", 17) + "\n";
  for (const auto& [bad, cause] : std::map<std::string, std::string>{{"2,a,b", "the row has 3 cells"},
                                                                     {"2", "the row has 1 cell"},
                                                                     {"2,\"a", "a cell that starts with a quote"},
                                                                     {"2,\"a\" b", "a cell that starts with a quote"},
                                                                     {"2,caf\xE9", "the byte 0xE9"}}) {
    EXPECT_THAT(reading(file("a.csv", good + bad + "\n3,c\n")), FailsWith("a.csv, line 37: " + cause));
  }
  EXPECT_THAT(reading(file("a.csv", "text,text\na,b\n")), FailsWith("two columns are named \"text\""));
  EXPECT_THAT(reading(file("a.csv", "id,story\n1,a\n")), FailsWith("choose one of its fields (id, story)"));
}

using Folders = DataTest;

TEST_F(Folders, ATableWithNoTextIsSkipped) {
  file("a.csv", "text\na\n");
  file("index.csv", "name,year\nb.txt,1900\n");
  EXPECT_EQ(read(folder.path()), "a$");
  EXPECT_EQ(corpus({folder.path()}).counts().dropped, 1);
}

TEST_F(Folders, AreReadInOrderWithoutHiddenFilesRunsOrLoops) {
  for (const char* name : {"b.md", "a/z.txt", "a/y", ".hidden", ".git/x", "new/x", "old/config.json"}) file(name, name);
  file("old/metrics.jsonl", "{}");
  std::filesystem::create_directory_symlink(folder.path(), folder / "a/loop");
  source_options.run_folder = folder / "new";
  EXPECT_EQ(read(folder.path()), "a/y$a/z.txt$b.md$");
  EXPECT_THAT(reading(folder / "old"), FailsWith("is a run folder"));
}

TEST_F(Folders, WhatIsSkippedInAFolderIsAnErrorWhenNamed) {
  const std::vector<Path> bad = {file("a.png", "\x89PNG\0\0"s), file("b.txt", ""), file("c.jsonl.gz", "x"),
                                 file("d.parquet", "x"), file("e.XLSX", "x")};
  const Strings reasons = {"not UTF-8 text", "empty", "compressed", "Parquet", "a spreadsheet"};
  EXPECT_THAT(reading(folder.path()), FailsWith("has no files that can be read"));
  file("notes.txt", "a");
  EXPECT_EQ(corpus({folder.path()}).counts().dropped, 5);
  const Sources sources = find_sources({.paths = {folder.path()}});
  for (size_t index = 0; index < bad.size(); ++index) {
    EXPECT_EQ(sources.skipped.at(index).path, bad[index]);
    EXPECT_THAT(reading(bad[index]), FailsWith(bad[index].string() + " is " + reasons[index]));
  }
}

TEST_F(Folders, MissingAndEmptyInputsAreErrors) {
  EXPECT_THAT(reading(folder.path()), FailsWith("has no files"));
  EXPECT_THAT(reading(folder / "absent.txt"), FailsWith("absent.txt: No such file"));
  EXPECT_THAT(reading(file("blank.txt", "\n[CLR]\n")), AllOf(FailsWith("no text"), FailsWith("blank.txt")));
  EXPECT_THAT(reading(file("none.json", "[]")), FailsWith("no text"));
}

class TextSample : public DataTest {
 protected:
  static Strings sample(const Path& path, const SampleOptions& options) {
    Strings parts;
    sample_text(find_sources({.paths = {path}}), options, [&](std::string_view text) { parts.emplace_back(text); });
    return parts;
  }
};

TEST_F(TextSample, OfASmallTextIsAllButItsEndCutBetweenWords) {
  const std::string text = repeated("wörd ", 50'000);
  std::string joined;
  for (const std::string& part : sample(file("a.txt", text), {.held_out_share = 0.25})) {
    EXPECT_TRUE(joined.empty() || part.starts_with(' '));
    joined += part;
  }
  EXPECT_TRUE(joined == text.substr(0, text.size() * 3 / 4));
  EXPECT_EQ(sample(file("b.txt", "a[CLR]b<|endoftext|>c"), {.held_out_share = 0}), (Strings{"a", "b", "c"}));
}

TEST_F(TextSample, OfExamplesIsWhatIsSaid) {
  EXPECT_EQ(sample(file("a.csv", "prompt,completion\na,b\nc,d\n"), {.held_out_share = 0}),
            (Strings{"a\nb\n", "c\nd\n"}));
}

TEST_F(TextSample, IsBoundedAndEvenlySpread) {
  std::string records;
  for (char tenth = '0'; tenth <= '9'; ++tenth) records += repeated('"' + std::string(10, tenth) + "\"\n", 1000);
  const Strings parts = sample(file("a.jsonl", records), {.max_bytes = 9000});
  EXPECT_LE(parts.size(), 900);
  for (char tenth = '0'; tenth < '9'; ++tenth) {
    EXPECT_NEAR(static_cast<double>(std::ranges::count(parts, std::string(10, tenth))), 100, 1);
  }
  EXPECT_EQ(std::ranges::count(parts, std::string(10, '9')), 0);
}

}  // namespace
}  // namespace treadle::test
