//! Paths of Unix and of Windows mean the same on every host.

use dwarfsmith_ir_core::source::path::{NormalPath, file_name, join, split_absolute};

#[test]
fn a_name_is_joined_in_the_style_of_its_folder() {
    for (folder, name, expected) in [
        ("/src/", "a.c", "/src/a.c"),
        ("/", "a.c", "/a.c"),
        ("", "a.c", "a.c"),
        ("/src", "/usr/a.h", "/usr/a.h"),
        (r"C:\src", r"parts\a.c", r"C:\src\parts\a.c"),
        (r"C:\", "a.c", r"C:\a.c"),
        ("C:/src", "a.c", "C:/src/a.c"),
        (r"C:\src", r"d:\a.h", r"d:\a.h"),
        (r"C:\src", r"\\server\a.h", r"\\server\a.h"),
        ("/src", "é:/a.c", "/src/é:/a.c"),
    ] {
        assert_eq!(join(folder, name), expected);
    }
}

#[test]
fn a_file_name_has_no_folder() {
    for path in ["a.c", "/src/a.c", r"C:\Users\zoë\a.c", r"C:/src\a.c"] {
        assert_eq!(file_name(path), "a.c");
    }
}

#[test]
fn only_an_absolute_path_with_a_folder_is_split() {
    assert_eq!(split_absolute("/usr/a.h"), Some(("/usr", "a.h")));
    assert_eq!(split_absolute(r"C:\sdk\a.h"), Some((r"C:\sdk", "a.h")));
    assert_eq!(split_absolute(r"/usr/a\b.h"), Some(("/usr", r"a\b.h")));
    for path in [
        "a.h",
        "src/a.h",
        "/a.h",
        "//a.h",
        r"C:\a.h",
        "/usr/include/",
    ] {
        assert_eq!(split_absolute(path), None, "{path}");
    }
}

#[test]
fn a_folder_holds_what_is_under_it_however_that_is_spelt() {
    for (path, folder, expected) in [
        ("/usr/lib/../include/a.h", "/usr/include/", true),
        ("/usr/include2/a.h", "/usr/include", false),
        (r"c:\sdk\bin\..\include\a.h", "C:/sdk/include", true),
        (r"D:\sdk\a.h", r"C:\sdk", false),
        ("./a.h", ".", true),
        ("../a.h", ".", false),
        ("/a.h", ".", false),
        ("../../a.h", "..", false),
    ] {
        let is_under = NormalPath::new(path).is_under(&NormalPath::new(folder));
        assert_eq!(is_under, expected, "{path} in {folder}");
    }
}
