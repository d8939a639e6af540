//! Tables as spreadsheets, pandas, R and people write them.

use super::*;

fn values(text: &str) -> Result<Vec<f64>, String> {
    let mut values = Vec::new();
    let take = |number: Number| {
        values.push(number.as_f64());
        Ok(())
    };
    read(text, false, take).map_err(|error| error.to_string())?;
    Ok(values)
}

#[test]
fn one_table_gives_the_same_numbers_however_it_was_saved() {
    for text in [
        "1,2\n3,4",
        "# run 1; seed 2\n1,2\n3,4\n",
        "#Run\t1\n1,2 # first; of two\n# between\n3,4",
        "\"re; V\",\"im; V\"\n1,2\n3,4",
        "re; V,im; V\n1,2\n3,4",
        "1,2\t\n3,4",
        "1,2\t\n3,4\t\n",
        "1,\t2\n3,\t4",
        "1,2,\n3,4,\n,,\n",
        "1, 2, 3,\n4",
        "\n1,2\n\n3,4\n\n",
        "Results of May,\n\na,b\n1,2\n3,4",
        "sep=;\n1;2\n3;4",
        "re, V;im, V\n1,0;2,0\n3,0;4,0",
        "1,0\t2,0\n3,0\t4,0\t",
        "\"1\",\"2\"\n\"3\",\"4\"",
        ",a,b\n,1,2\n,3,4",
        "  1   2\t\n  3   4",
        "real part, imaginary part\n1 2\n3 4",
        "1\n\n2\n\n3\n\n4\n\n",
        "K,NA\n1,2\n3,4",
        "\"real\npart\",imaginary\n1,2\n3,4",
        "v;\n1,0;\n2,0;\n3,0;\n4,0;",
    ] {
        assert_eq!(values(text), Ok(vec![1.0, 2.0, 3.0, 4.0]), "{text:?}");
    }
}

#[test]
fn an_index_is_left_out() {
    for text in [
        ",a,b\n0,1.5,2.5\n1,3.5,4.5",
        ",0,1\n0,1.5,2.5\n1,3.5,4.5",
        ",0\n0,1.5\n1,2.5\n2,3.5\n3,4.5",
        ",a,b\n7,1.5,2.5\n2,3.5,4.5",
        ";a;b\n0;1,5;2,5\n1;3,5;4,5",
        "\ta\tb\n0\t1.5\t2.5\n1\t3.5\t4.5",
        ",a,b\nfirst,1.5,2.5\nsecond,3.5,4.5",
        "Unnamed: 0,a,b\n0,1.5,2.5\n1,3.5,4.5",
        "\"\",\"a\",\"b\"\n\"1\",1.5,2.5\n\"2\",3.5,4.5",
        "\"a\" \"b\"\n\"1\" 1.5 2.5\n\"2\" 3.5 4.5",
    ] {
        assert_eq!(values(text), Ok(vec![1.5, 2.5, 3.5, 4.5]), "{text:?}");
    }
}

#[test]
fn a_missing_value_is_named_by_its_line_and_cell() {
    for (text, place) in [
        ("1,2,3\n4,5,\n7,8,9", "line 2, cell 3"),
        ("1,2,3\n4,5\n7,8,9", "line 2, cell 3"),
        ("1,2,3\n4,5,", "line 2, cell 3"),
        ("1,2,\n4,5,6", "line 1, cell 3"),
        ("1\t2\t3\n4\t5\t\n7\t8\t9", "line 2, cell 3"),
        ("1 2 3\n4   6\n7 8 9", "line 2, cell 3"),
        ("a,b,c\n1,2,\n3,4,", "line 2, cell 3"),
        ("a,b\n1,2\n,\n3,4", "line 3, cell 1"),
        ("1,,3", "line 1, cell 2"),
        (",2,3", "line 1, cell 1"),
        ("v\n1\n\"\"\n3", "line 3, cell 1"),
        ("v\n\"\"\n1", "line 2, cell 1"),
        ("v\n1\n\"\"", "line 3, cell 1"),
        ("v\n1\n\n3\n", "line 3, cell 1"),
        ("NA\n1\n2", "line 1, cell 1"),
        ("v\nnull\n1", "line 2, cell 1"),
        ("# made today\n#N/A\n1", "line 2, cell 1"),
        ("NA,NA\n1,2", "line 1, cell 1"),
        ("1,5\n2\n3,25", "line 2, cell 2"),
    ] {
        let error = values(text).expect_err(text);
        assert!(error.starts_with(&format!("{place}: the value is missing")), "{text:?}: {error}");
    }
}

#[test]
fn what_could_be_read_in_two_ways_is_refused() {
    for (text, words) in [
        ("v\n1,5\n2,5", "two cells under one title"),
        ("a,b\n1,5,2,5", "has no title"),
        ("1,000\n2,500", "1,000 is ambiguous"),
        ("\"1,234\",5", "1,234 is ambiguous"),
        ("1,234\t5", "1,234 is ambiguous"),
        ("1.234;5,5", "1.234 is ambiguous"),
        ("1,2;\n3,4;", "commas are ambiguous"),
        (",b\n1.5,2.5\n3.5,4.5", "data or an index"),
        ("0,1\n1.5,2.5", "titles that pandas writes"),
        ("-1O\n2", "not a number"),
        ("v\n１\n2", "not a number"),
        ("--1\n2", "not a number"),
        ("1\0,\0", "not text"),
    ] {
        let error = values(text).expect_err(text);
        assert!(error.contains(words), "{text:?}: {error}");
    }
    assert_eq!(values("1,234\t0,5"), Ok(vec![1.234, 0.5]));
    assert_eq!(values("0,1\n2,3.5"), Ok(vec![0.0, 1.0, 2.0, 3.5]));
}
