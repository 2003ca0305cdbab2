//! Binding a program to a storage server.

use std::fs;

use ringfort_image::{Binding, Program, bind};

use super::{CODE, Tree, program};

const SERVER: &str = "lib/ringfort/riscv/ringfort-storage";

#[test]
fn a_program_is_bound_to_the_installed_server_or_another_or_an_owner() {
    let (tree, mut server) = (Tree::new(), program());
    server[CODE + 3] = 1;
    tree.write(SERVER, &server);
    tree.run("storage server").exits(0).shows(&format!("/{SERVER}\n"));
    let measured = |file| Binding::Measurement(Program::parse(file).unwrap().measure().0);
    for (options, binding) in [
        (String::new(), measured(&server)),
        ("--server program ".into(), measured(&program())),
        (format!("--owner {} ", "ab".repeat(32)), Binding::Owner([0xab; 32])),
    ] {
        tree.run(&format!("storage bind {options}program bound")).exits(0);
        assert_eq!(fs::read(tree.path("bound")).unwrap(), bind(&program(), binding).unwrap());
    }
}

#[test]
fn a_bad_binding_is_refused_by_name_and_writes_nothing() {
    let tree = Tree::new();
    tree.write("text", "hello");
    tree.run("storage bind program bound").refuses("ringfort-storage");
    tree.run("storage bind --server text program bound").refuses("text: it is not an ELF file");
    tree.run("storage bind --server program text bound").refuses("text: it is not an ELF file");
    tree.run("storage bind --server program program program").refuses("named twice");
    tree.run("storage bind --owner ab program bound").exits(2);
    assert!(!tree.path("bound").exists());
}
