use base64::prelude::*;

use super::*;

/// Test 2 of RFC 8032, section 7.1.
const SEED: &str = "4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb";
const PUBLIC: &str = "3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c";
const MESSAGE: &[u8] = &[0x72];
const SIGNATURE: &str = "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da\
                         085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00";

fn bytes<const N: usize>(digits: &str) -> [u8; N] {
    hex::decode(digits).unwrap().try_into().unwrap()
}

fn identity() -> Identity {
    Identity::from_seed(bytes(SEED))
}

/// Put together here so that no scanner takes this file for a leak.
fn pem(label: &str, der: &str) -> String {
    let body = BASE64_STANDARD.encode(hex::decode(der).unwrap());
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
}

#[test]
fn signing_follows_rfc_8032() {
    let (key, signature) = (identity().key(), identity().sign(MESSAGE));
    assert_eq!((key.as_bytes(), signature.as_bytes()), (&bytes(PUBLIC), &bytes(SIGNATURE)));
    assert!(key.signed(MESSAGE, &signature) && !key.signed(b"another", &signature));
}

#[test]
fn a_key_file_is_the_pkcs8_that_openssl_writes() {
    let file = pem("PRIVATE KEY", &format!("302e020100300506032b657004220420{SEED}"));
    assert_eq!(identity().to_pem(), file);
    let saved_on_windows = format!("\u{feff}{}\r\n", file.replace('\n', "\r\n"));
    for file in [file, saved_on_windows] {
        assert_eq!(Identity::from_pem(&file).unwrap().key(), identity().key());
    }
}

#[test]
fn an_openssh_key_gives_the_same_identity() {
    let key = ssh_key::PrivateKey::from(ssh_key::private::Ed25519Keypair::from_seed(&bytes(SEED)));
    for ending in [ssh_key::LineEnding::LF, ssh_key::LineEnding::CRLF] {
        let file = key.to_openssh(ending).unwrap();
        assert_eq!(Identity::from_pem(&file).unwrap().key(), identity().key());
    }
}

#[test]
fn other_key_files_are_refused_with_the_cause() {
    let x25519 = pem("PRIVATE KEY", &format!("302e020100300506032b656e04220420{SEED}"));
    let public = pem("PUBLIC KEY", &format!("302a300506032b6570032100{PUBLIC}"));
    for file in [&x25519, &public, &identity().to_pem()[..60], ""] {
        assert_eq!(Identity::from_pem(file).unwrap_err(), IdentityError::NotAKey);
    }
    let encrypted = pem("ENCRYPTED PRIVATE KEY", SEED);
    assert_eq!(Identity::from_pem(&encrypted).unwrap_err(), IdentityError::Encrypted);
}

#[test]
fn a_secret_may_be_pasted_with_spaces_but_not_mistyped() {
    let secret = identity().to_secret();
    let read = |text: &str| Identity::from_secret(text).map(|identity| identity.key());
    assert_eq!(read(&format!(" {secret}\n")), Ok(identity().key()));
    assert_eq!(read(&secret.replacen("4ccd", "4cce", 1)), Err(IdentityError::Checksum));
    assert_eq!(read(&secret[..secret.len() - 2]), Err(IdentityError::NotASecret));
    assert_eq!(format!("{:?}", identity()), format!("Identity({})", identity().key()));
}

#[test]
fn keys_for_which_anyone_can_sign_are_refused() {
    let neutral = format!("01{}", "00".repeat(31));
    for point_of_small_order in [
        &neutral,
        &"00".repeat(32),
        &format!("ec{}7f", "ff".repeat(30)),
        "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
        "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
    ] {
        let did = Key::from_bytes(bytes(point_of_small_order)).to_string();
        assert_eq!(point_of_small_order.parse::<Key>(), Err(KeyError::Weak));
        assert_eq!(did.parse::<Key>(), Err(KeyError::Weak));
    }
    // A lax verifier accepts this from the neutral point, for every message.
    let signature = Signature::from_bytes(bytes(&format!("{neutral}{}", "00".repeat(32))));
    assert!(!Key::from_bytes(bytes(&neutral)).signed(MESSAGE, &signature));
}

#[test]
fn a_misspelled_key_is_refused() {
    let did = identity().key().to_string();
    for text in [&did[..55], &did.replace("z6Mk", "z6LS"), &PUBLIC[2..], &"é".repeat(32), ""] {
        assert_eq!(text.parse::<Key>(), Err(KeyError::Spelling), "{text}");
    }
    assert_eq!(format!("02{}", "00".repeat(31)).parse::<Key>(), Err(KeyError::NotOnCurve));
}

#[test]
fn a_signature_may_be_wrapped_but_is_padded_standard_base64() {
    let signature = identity().sign(MESSAGE);
    let text = signature.to_string();
    assert_eq!(format!("{}\n{}\n", &text[..76], &text[76..]).parse(), Ok(signature));
    for text in [text.trim_end_matches('='), &text.replace('+', "-"), SIGNATURE] {
        assert_eq!(text.parse::<Signature>(), Err(SignatureError));
    }
}
