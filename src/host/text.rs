use std::ptr::{self, NonNull};

use redis_module::raw::RedisModuleString;

/// One reference to a server string. It has a pointer's layout, so a slice of these is an `argv`.
#[repr(transparent)]
pub struct Text(NonNull<RedisModuleString>);

impl Text {
    pub fn new(bytes: &[u8]) -> Self {
        // SAFETY: the server copies `bytes`. With no context, the reference is ours to free.
        let text = unsafe {
            Self::from_raw(api!(RedisModule_CreateString)(
                ptr::null_mut(),
                bytes.as_ptr().cast(),
                bytes.len(),
            ))
        };
        text.expect("the server aborts rather than fail an allocation")
    }

    pub fn from_integer(value: i64) -> Self {
        Self::new(itoa::Buffer::new().format(value).as_bytes())
    }

    /// # Safety
    /// `raw` is null, or a reference that the caller owns and gives up.
    pub(super) unsafe fn from_raw(raw: *mut RedisModuleString) -> Option<Self> {
        NonNull::new(raw).map(Self)
    }

    pub(super) fn raw(&self) -> *mut RedisModuleString {
        self.0.as_ptr()
    }

    pub fn bytes(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the string lives as long as `self`, and nothing here changes one in place.
        unsafe {
            let start = api!(RedisModule_StringPtrLen)(self.raw(), &mut len);
            std::slice::from_raw_parts(start.cast(), len)
        }
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        // SAFETY: an owned `Text` holds one reference. A command's arguments are only borrowed.
        unsafe { api!(RedisModule_FreeString)(ptr::null_mut(), self.raw()) }
    }
}
