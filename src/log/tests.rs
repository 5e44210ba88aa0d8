use tlog_tiles::{Hash, check_tree, node_hash, prove_tree};

use super::tile::{self, Level, Tile};
use super::tree::{Edge, Tree};
use super::*;
use crate::identity::Identity;
use crate::record::{Draft, Kind, Record};

const VERIFIER_KEY: &str = "example.com/log+1dde4531+ATtqJ7zOtqQtYqOo0CpvDXNlMhV3HeJDpjrASKGLWdop";

fn log_key() -> LogKey {
    VERIFIER_KEY.parse().unwrap()
}

fn sign(tree: &Tree, size: u64) -> Checkpoint {
    let signer = LogSigner::new(log_key(), Identity::from_seed([0; 32])).unwrap();
    signer.sign(size, tree.root(size).unwrap())
}

fn leaf(index: u64) -> Hash {
    tlog_tiles::record_hash(format!("entry {index}").as_bytes())
}

fn tree_of(leaves: impl Iterator<Item = Hash>) -> Tree {
    let mut tree = Tree::default();
    leaves.for_each(|leaf| tree.push(leaf));
    tree
}

fn profile(name: &str) -> Record {
    Draft::new(Kind::Profile).with("name", name).normalise().unwrap()
}

fn entry(index: u64) -> Entry {
    let (record, identity) = (profile("billing agent"), Identity::from_seed([0; 32]));
    Entry {
        index,
        kind: record.kind_word().into(),
        name: record.name(),
        signature: identity.sign(record.as_bytes()),
        signer: identity.key(),
        time: Time::from_unix(1_798_218_000),
    }
}

/// The path with each hash damaged, with each left out, and with one too many.
fn damaged(path: &[Hash]) -> impl Iterator<Item = Vec<Hash>> {
    let at = |at: usize| {
        let (mut flipped, mut short) = (path.to_vec(), path.to_vec());
        flipped[at].0[at] ^= 1;
        short.remove(at);
        [flipped, short]
    };
    (0..path.len()).flat_map(at).chain([[path, &[leaf(0)]].concat()])
}

/// The expected values were computed with Go's sumdb packages.
#[test]
fn roots_tiles_and_signatures_match_another_implementation() {
    let tree = tree_of((0..70_000).map(leaf));
    let root = |size| tree.root(size).unwrap().to_string();
    assert_eq!(root(3), "lPvQ3YNvUDAWkubQ6t5yjuGexSv/8WBu2AfIV11aqhk=");
    assert_eq!(root(70_000), "o5IPun8jmgcam9EHIfE0Gt3vuu3ttBx+JEN6nRa98Ao=");
    assert_eq!(tree.edge().root().to_string(), root(70_000));
    let partial: Vec<_> =
        Tile::all(70_000).filter(|tile| tile.width < 256).map(|tile| tile.to_string()).collect();
    assert_eq!(partial, ["0/273.p/112", "1/001.p/17", "2/000.p/1", "entries/273.p/112"]);

    let signed = sign(&tree, 70_000);
    let signature = "Hd5FMd2R7aSB3M8sg4eRFzRMjCMK+YUlvk6wTSu9qPVIkYKBvYa26RTjy+6/SkahEPNxJ6Yb4YrshC8sklZRDxwIPAI=";
    let note =
        format!("example.com/log\n70000\n{}\n\n— example.com/log {signature}\n", root(70_000));
    assert_eq!(signed.as_str(), note);
    assert_eq!(Checkpoint::open(&note, &log_key()).unwrap(), signed);
}

#[test]
fn the_tree_and_its_edge_follow_rfc_6962() {
    fn root(leaves: &[Hash]) -> Hash {
        match leaves {
            [] => Hash(<sha2::Sha256 as sha2::Digest>::digest([]).into()),
            [only] => *only,
            _ => {
                let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
                node_hash(root(left), root(right))
            }
        }
    }
    let leaves: Vec<_> = (0..514).map(leaf).collect();
    let (mut tree, mut edge) = (Tree::default(), Edge::default());
    for (size, leaf) in (0..).zip(&leaves) {
        if size < 40 || matches!(size % 256, 255 | 0 | 1) {
            let expected = root(&leaves[..size as usize]);
            assert_eq!([tree.root(size).unwrap(), tree.edge().root(), edge.root()], [expected; 3]);
            assert_eq!((tree.root(size + 1), tree.prove(size, size)), (None, None));
        }
        tree.push(*leaf);
        edge.push(*leaf);
    }
}

#[test]
fn in_every_small_tree_each_proof_holds_and_no_damaged_one_does() {
    let entries: Vec<_> = (0..33).map(entry).collect();
    let tree = tree_of(entries.iter().map(Entry::leaf));
    for size in 1..=tree.size() {
        let checkpoint = sign(&tree, size);
        let proof = |index, path| InclusionProof::new(index, path, checkpoint.clone());
        for (index, entry) in (0..size).zip(&entries) {
            let path = tree.prove(index, size).unwrap();
            assert_eq!(proof(index, path.clone()).verify(entry), Ok(()));
            for path in damaged(&path) {
                assert_eq!(proof(index, path).verify(entry), Err(ProofError::NotIncluded(index)));
            }
            assert!(proof(index + 1, path.clone()).verify(entry).is_err());
            assert!(
                proof(index, path)
                    .verify(&Entry { time: Time::default(), ..entry.clone() })
                    .is_err()
            );

            let (old, old_root) = (index + 1, tree.root(index + 1).unwrap());
            let holds =
                |path: &Vec<Hash>| check_tree(path, size, checkpoint.root(), old, old_root).is_ok();
            let path = prove_tree(size, old, &tree).unwrap();
            assert!(holds(&path) && !damaged(&path).any(|path| holds(&path)));
        }
    }
}

#[test]
fn a_proof_survives_its_text_but_no_cut_or_changed_character() {
    let tree = tree_of((0..5).map(|index| entry(index).leaf()));
    let (proof, entry) =
        (InclusionProof::new(2, tree.prove(2, 5).unwrap(), sign(&tree, 5)), entry(2));
    let (text, key) = (proof.to_string(), log_key());
    let open = |text: &str| InclusionProof::open(text, &key, &entry);
    assert!(text.starts_with("c2sp.org/tlog-proof@v1\nindex 2\n"));
    assert_eq!(open(&text).unwrap(), proof);
    assert_eq!(open(&text.replacen('\n', "\nextra AAAA\n", 1)).unwrap(), proof);
    assert!(open(&text.replace("index 2", &format!("index {}", u64::MAX))).is_err());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let other = if character == 'A' { 'Q' } else { 'A' };
        for changed in [before.into(), [before, after].concat(), format!("{before}{other}{after}")]
        {
            assert!(open(&changed).is_err(), "{changed}");
        }
    }
}

#[test]
fn a_checkpoint_needs_its_own_log_and_tolerates_witnesses() {
    let signed = sign(&Tree::default(), 0);
    let other_key = LogKey::new("example.com/log".into(), Identity::from_seed([1; 32]).key());
    let other_origin = LogKey::new("other.example".into(), log_key().key());
    for key in [other_key.unwrap(), other_origin.unwrap()] {
        assert_eq!(Checkpoint::open(signed.as_str(), &key), Err(CheckpointError::Signature));
    }
    let witness = |number| format!("— witness{number}.example {}\n", "A".repeat(92));
    let witnessed = signed.as_str().to_owned() + &(0..16).map(witness).collect::<String>();
    assert_eq!(Checkpoint::open(&witnessed, &log_key()).unwrap().size(), 0);
    assert!(VERIFIER_KEY.replace("1dde", "1ddf").parse::<LogKey>().is_err());
}

#[test]
fn an_entry_is_canonical_json_and_fits_only_its_record() {
    let (entry, record) = (entry(7), profile("billing agent"));
    let json = entry.to_json();
    assert_eq!(json, serde_json_canonicalizer::to_string(&entry).unwrap());
    assert!(json.ends_with(r#""time":"2026-12-25T17:00:00Z"}"#));
    assert_eq!(serde_json::from_str::<Entry>(&json).unwrap(), entry);
    for time in ["17:00:00.5Z", "17:00:00+00:00", "17:00Z"] {
        assert!(serde_json::from_str::<Entry>(&json.replace("17:00:00Z", time)).is_err());
    }

    assert_eq!(entry.verify(&record), Ok(()));
    assert!(matches!(entry.verify(&profile("another")), Err(EntryError::Altered { .. })));
    assert_eq!(
        Entry { kind: "vouch".into(), ..entry.clone() }.verify(&record),
        Err(EntryError::Kind)
    );
    let signer = Identity::from_seed([1; 32]).key();
    assert_eq!(Entry { signer, ..entry }.verify(&record), Err(EntryError::Signature(signer)));
}

#[test]
fn a_tile_has_one_path() {
    let paths: Vec<_> = Tile::all(256).map(|tile| tile.to_string()).collect();
    assert_eq!(paths, ["0/000", "1/000.p/1", "entries/000"]);
    for (path, level, number, width) in [
        ("0/005", Level::Hashes(0), 5, 256),
        ("0/x001/000", Level::Hashes(0), 1_000, 256),
        ("63/000.p/255", Level::Hashes(63), 0, 255),
        ("entries/x001/x234/067.p/8", Level::Entries, 1_234_067, 8),
    ] {
        assert_eq!(Tile::parse(path), Some(Tile { level, number, width }));
    }
    let too_far = "0/x018/x446/x744/x073/x709/x551/615";
    for path in
        ["0/5", "00/005", "0/x000/005", "0/005.p/0", "0/005.p/256", "0/+05", "data/005", too_far]
    {
        assert_eq!(Tile::parse(path), None, "{path}");
    }
}

#[test]
fn every_width_of_a_tile_exists_up_to_the_present_one() {
    let tree = tree_of((0..300).map(leaf));
    let hashes = |path| tree.tile(Tile::parse(path).unwrap());
    assert_eq!(hashes("0/001.p/2").unwrap(), [leaf(256), leaf(257)]);
    assert_eq!(hashes("1/000.p/1").unwrap(), [tree.root(256).unwrap()]);
    assert_eq!(["0/001.p/45", "0/001", "1/000.p/2", "2/000.p/1"].map(hashes), [None; 4]);
}

#[test]
fn a_bundle_is_entries_after_their_lengths() {
    let mut bundle = Vec::new();
    [&b"one"[..], b"three"].iter().for_each(|entry| tile::push_entry(&mut bundle, entry));
    assert_eq!(bundle, b"\0\x03one\0\x05three");
    assert_eq!(tile::split_bundle(&bundle).unwrap(), [&b"one"[..], b"three"]);
    assert_eq!([6, 9].map(|length| tile::split_bundle(&bundle[..length])), [None, None]);
}
