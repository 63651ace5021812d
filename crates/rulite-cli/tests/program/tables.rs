//! How CSV files become inputs.

use rulite::internal::schema::{Tensor, TensorType};

use crate::sandbox::{Sandbox, bytes, echo, float, running_sum};

#[test]
fn a_table_gives_the_same_rows_however_it_was_saved() {
    let sandbox = Sandbox::with_model(echo([float(&[1, 2])]).finish());
    let utf16 = Vec::from_iter("\u{feff}a\tb\r\n1.5\t-2\r\n3000\t0.25\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    for (why, file) in [
        ("plain", "1.5,-2\n3000,0.25".as_bytes()),
        ("a byte-order mark and no heading", "\u{feff}1.5,-2\r\n3000,0.25\r\n".as_bytes()),
        ("a heading, quotes and spaces", b"\"a;b\",c\n\"1.5\", -2\n3e3 ,0.25\n"),
        ("semicolons and decimal commas", b"a;b\n1,5;-2\n3.000;0,25\n"),
        ("Excel's Unicode text", &utf16),
        ("a title, and empty rows and columns", b"sep=,\nMeasured, 3 May\n,,\na,b,\n1.5,-2,\n\n\"3,000\",0.25,\n,,\n"),
        ("an index from Pandas", b",0,1\n0,1.5,-2\n1,3000,0.25\n"),
        ("a Mac's line ends", b"a,b\r1.5,-2\r3000,0.25\r"),
    ] {
        assert_eq!(sandbox.write("t.txt", file).rows("t.txt"), [[1.5, -2.0], [3000.0, 0.25]], "{why}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_named() {
    let sandbox = Sandbox::with_model(echo([float(&[1, 3])]).finish());
    for (file, cause) in [
        ("1;2;1,234", "--decimal"),
        ("1;2;1.234", "--decimal"),
        ("0,1,2\n5,6,7", "--heading"),
        ("1;2;0,5\n1;2;0.5", "another decimal mark"),
        ("1,2,3\n4,,6", "line 2, column 2: it is empty"),
        ("1,2,3\n4,5", "line 2 has 2 values"),
        ("1,two,3\n4,5,6", "\"two\" is no number"),
        ("a,b,c,kind\n1,2,3,4", "4 columns (a, b, c, kind)"),
        ("a,b,c\n", "no row of numbers"),
    ] {
        sandbox.write("t.csv", file).refuse("run model t.csv", cause);
    }
    assert_eq!(sandbox.write("t.csv", "1;2;1,250").rows("t.csv --decimal comma"), [[1.0, 2.0, 1.25]]);
    assert_eq!(sandbox.rows("t.csv --decimal point"), [[1.0, 2.0, 1250.0]]);
    assert_eq!(sandbox.write("t.csv", "0,1,2\n5,6,7").rows("t.csv --heading yes"), [[5.0, 6.0, 7.0]]);
    assert_eq!(sandbox.rows("t.csv --heading no").len(), 2);
    sandbox.refuse("run model t.csv -o t.csv", "would be lost");
}

#[test]
fn numbers_take_the_input_s_type() {
    let sandbox = Sandbox::with_model(echo([Tensor::new(TensorType::Int8, &[1, 1]).quantized(0.5, 3)]).finish());
    assert_eq!(sandbox.write("t.csv", "1.4\n-2").rows("t.csv"), [[1.5], [-2.0]]);
    sandbox.write("model", echo([Tensor::new(TensorType::Int32, &[1, 1])]).finish());
    sandbox.refuse("run model t.csv", "row 1 has 1.4, which is no int32");
}

#[test]
fn columns_go_to_the_inputs_of_their_names_and_rows_are_stacked() {
    let sandbox = Sandbox::with_model(echo([float(&[1, 1]).named("a"), float(&[1, 1]).named("b")]).finish());
    let outputs = sandbox.write("t.csv", "b,a\n1,2\n3,4\n5,6").outputs("t.csv");
    assert_eq!(outputs[0], ("a".to_owned(), vec![3, 1], bytes(&[2f32, 4.0, 6.0])));
    sandbox.write("t.csv", "1,2").refuse("run model t.csv", "name the columns a, b");
}

#[test]
fn each_row_starts_from_the_first_state() {
    let sandbox = Sandbox::with_model(running_sum(1).finish());
    assert_eq!(sandbox.write("t.csv", "1\n2").rows("t.csv"), [[1.0], [2.0]]);
}
